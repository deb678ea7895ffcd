# Each tests/AREA/test_NAME.c is a cmocka program. It is linked with the other C files of its
# folder, tests/support and the library, and runs from the top of the checkout.
# tests/AREA/rules.mk may add the programs that its tests need to TEST_FIXTURES.

TEST_FIXTURES :=
include $(wildcard tests/*/rules.mk)

TEST_SOURCES := $(filter-out $(EXCEPT:%=tests/%.c),$(wildcard tests/$(or $(ONLY),*)/test_*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(TEST_SOURCES))
TEST_DEFINES := -DPTORTOISE='"$(PROGRAM)"' -DFIXTURES='"$(FIXTURES)"'
test_helpers = $(filter-out $(1)test_%,$(wildcard $(1)*.c tests/support/*.c))

$(BUILD)/obj/tests/%.o: LANGUAGE += $(TEST_DEFINES)

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $$(call objects,$$(call test_helpers,$$(dir $$*))) \
		$(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS) -lcmocka

.PHONY: check test-programs
test-programs: $(PROGRAM) $(TEST_PROGRAMS) $(TEST_FIXTURES)

check: test-programs
	@JOBS=$(or $(JOBS),$$(nproc)) tests/support/run-programs.sh $(TEST_PROGRAMS)

# These wait for campaigns, or run many programs.
SLOW_TESTS := stock/test_stock guard/test_guard guard/test_every_run solve/test_magic target/test_sandbox \
	target/test_sanitizers target/test_findings trace/test_exact trace/test_outcomes

.PHONY: quick
quick: check-layers check-format
	@$(MAKE) -s -j"$$(nproc)" WERROR=1 check EXCEPT='$(SLOW_TESTS)'
