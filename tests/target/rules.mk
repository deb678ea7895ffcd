TARGETS := $(FIXTURES)/target
TARGET_CC = mkdir -p $(@D) && $(1) -std=c11 -D_GNU_SOURCE -O0 -o $@ $<
SANITIZED := $(addprefix $(TARGETS)/sanitized-,gcc-address gcc-undefined clang-address clang-undefined \
	clang-memory clang-thread)
TARGET_FIXTURES := $(addprefix $(TARGETS)/,vandal deny bugs recluse)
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

# For --call, --socket, --sysroot and programs that never exit.
WAYS := $(FIXTURES)/ways
WAY_FIXTURES := $(addprefix $(WAYS)/,functions.so functions server lingerer tenant tree)
TEST_FIXTURES += $(WAY_FIXTURES) $(addprefix $(WAYS)/functions-,musl.so asan.so sancov.so libfuzzer \
	static static-pie)

$(WAYS)/server $(WAYS)/lingerer: $(WAYS)/%: tests/target/fixtures/%.c
	@$(call TARGET_CC,$(CC)) -pthread
$(WAYS)/functions: tests/target/fixtures/functions.c
	@$(call TARGET_CC,$(CC)) -DIS_PROGRAM
$(WAYS)/functions-static $(WAYS)/functions-static-pie: $(WAYS)/functions-%: tests/target/fixtures/functions.c
	@$(call TARGET_CC,$(CC)) -DIS_PROGRAM -$* -u puts -u atoi
$(WAYS)/functions.so: tests/target/fixtures/functions.c
	@$(call TARGET_CC,$(CC)) -shared -fPIC
$(WAYS)/functions-musl.so: tests/target/fixtures/functions.c
	@$(call TARGET_CC,musl-gcc) -shared -fPIC
$(WAYS)/functions-asan.so: tests/target/fixtures/functions.c
	@$(call TARGET_CC,gcc) -shared -fPIC -fsanitize=address
$(WAYS)/functions-sancov.so: tests/target/fixtures/functions.c
	@$(call TARGET_CC,clang) -shared -fPIC -fsanitize=fuzzer-no-link
$(WAYS)/functions-libfuzzer: tests/target/fixtures/functions.c
	@$(call TARGET_CC,clang) -fsanitize=fuzzer,address
$(WAYS)/tenant: tests/target/fixtures/tenant.c
	@$(call TARGET_CC,$(CC)) -Wl,--dynamic-linker=/lib64/ld-other.so.2
$(WAYS)/tree: tests/target/make-tree.sh $(WAYS)/tenant $(WAYS)/functions.so
	@$< $@ $(filter-out $<,$^)

# The guest gets the libraries of what it is given, and the driver of --call needs one of its own.
check-guest: $(addprefix $(WAYS)/,functions.so server lingerer tenant-plain) $(CALL_DRIVER)
$(WAYS)/tenant-plain: tests/target/fixtures/tenant.c
	@$(call TARGET_CC,$(CC))
