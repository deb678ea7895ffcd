GUARDED := $(FIXTURES)/guard
GUARDED_FLAGS = -D_GNU_SOURCE -O2 -Wall -Wextra $(if $(WERROR),-Werror) -pthread
TEST_FIXTURES += $(addprefix $(GUARDED)/,heap heap-static heap-new contract own-malloc)

$(GUARDED)/heap $(GUARDED)/heap-static: targets/bugs/heap.c
	@mkdir -p $(@D)
	$(CC) $(GUARDED_FLAGS) -s $(if $(filter %-static,$@),-static) -o $@ $<
$(GUARDED)/heap-new: targets/bugs/heap_new.cc
	@mkdir -p $(@D)
	$(CXX) $(GUARDED_FLAGS) -s -o $@ $<
$(GUARDED)/contract $(GUARDED)/own-malloc: $(GUARDED)/%: tests/guard/fixtures/%.c
	@mkdir -p $(@D)
	$(CC) $(GUARDED_FLAGS) -fno-builtin -o $@ $<
