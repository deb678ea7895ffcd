TARGETS := $(FIXTURES)/target
TARGET_CC = mkdir -p $(@D) && $(1) -std=c11 -D_GNU_SOURCE -O0 -o $@ $<
SANITIZED := $(addprefix $(TARGETS)/sanitized-,gcc-address gcc-undefined clang-address clang-undefined \
	clang-memory clang-thread)
TARGET_FIXTURES := $(addprefix $(TARGETS)/,vandal deny bugs)
TEST_FIXTURES += $(TARGET_FIXTURES) $(SANITIZED) \
	$(addprefix $(TARGETS)/,bugs-static sound/libparse.so broken/libparse.so linked)

$(TARGET_FIXTURES): $(TARGETS)/%: tests/target/fixtures/%.c
	@$(call TARGET_CC,$(CC)) -fno-builtin
$(TARGETS)/bugs-static: tests/target/fixtures/bugs.c
	@$(call TARGET_CC,$(CC)) -fno-builtin -static -s
$(SANITIZED): $(TARGETS)/sanitized-%: tests/target/fixtures/sanitized.c
	@$(call TARGET_CC,$(word 1,$(subst -, ,$*))) -fno-builtin -pthread -s -fsanitize=$(word 2,$(subst -, ,$*))
$(TARGETS)/%/libparse.so: tests/target/fixtures/parse.c
	@$(call TARGET_CC,$(CC)) -shared -fPIC -DIS_BROKEN=$(if $(filter broken,$*),1,0)
$(TARGETS)/linked: tests/target/fixtures/linked.c $(TARGETS)/sound/libparse.so
	@$(call TARGET_CC,$(CC)) -L$(TARGETS)/sound -lparse
