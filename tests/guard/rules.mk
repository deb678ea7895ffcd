GUARDED := $(FIXTURES)/guard
GUARDED_FLAGS = -D_GNU_SOURCE -O2 -Wall -Wextra $(if $(WERROR),-Werror) -pthread
TEST_FIXTURES += $(addprefix $(GUARDED)/,heap heap-static heap-new contract own-malloc early-string rare \
	heap-named heap-named-pie heap-musl heap-musl-named)

$(GUARDED)/heap $(GUARDED)/heap-static: targets/bugs/heap.c
	@mkdir -p $(@D)
	$(CC) $(GUARDED_FLAGS) -s $(if $(filter %-static,$@),-static) -o $@ $<
# Those that are "named" are static, and have symbols.
$(GUARDED)/heap-named $(GUARDED)/heap-named-pie: targets/bugs/heap.c
	@mkdir -p $(@D)
	$(CC) $(GUARDED_FLAGS) $(if $(filter %-pie,$@),-static-pie,-static) -o $@ $<
$(GUARDED)/heap-musl $(GUARDED)/heap-musl-named: targets/bugs/heap.c
	@mkdir -p $(@D)
	musl-gcc $(GUARDED_FLAGS) $(if $(filter %-named,$@),-static,-s) -o $@ $<
$(GUARDED)/rare: targets/bugs/rare.c
	@mkdir -p $(@D)
	$(CC) $(GUARDED_FLAGS) -s -o $@ $<
$(GUARDED)/heap-new: targets/bugs/heap_new.cc
	@mkdir -p $(@D)
	$(CXX) $(GUARDED_FLAGS) -s -o $@ $<
$(GUARDED)/contract $(GUARDED)/own-malloc $(GUARDED)/early-string: $(GUARDED)/%: tests/guard/fixtures/%.c
	@mkdir -p $(@D)
	$(CC) $(GUARDED_FLAGS) -fno-builtin -o $@ $<

check-guest: $(GUARDED)/heap $(GUARDED)/rare $(GUARDED)/early-string
