# make test-guest   the pt tracer under Debian's kernel in QEMU (installs missing Debian packages)
# make check-guest  the same with what is installed; SUITE=traps picks suites/test_traps.c, and
#                   GUEST_COMMAND='...' runs a shell command there instead
#
# The guest runs the plain build: stepping through a sanitizer's run-time would take hours.

GUEST := $(BUILD)/tests/guest
GUEST_SUITES := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/guest/suites/test_$(or $(SUITE),*).c))
GUEST_HELPERS := $(filter-out tests/guest/suites/test_%,$(wildcard tests/guest/suites/*.c))
GUEST_PROGRAMS := $(addprefix $(FIXTURES)/guest/,libplugin.so crossroads maze forbid-perf)

$(GUEST_SUITES): $(BUILD)/%: $(BUILD)/obj/%.o \
		$(call objects,$(GUEST_HELPERS) $(wildcard tests/support/*.c)) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -Wl,-z,now -o $@ $^ $(LIBS) -lcmocka

$(FIXTURES)/guest/lib%.so: tests/guest/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -shared -fPIC -o $@ $<

$(FIXTURES)/guest/%: tests/guest/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -s -o $@ $<

.PHONY: test-guest check-guest
test-guest:
	@.scripts/packages.sh install build test guest
	@$(MAKE) -s -j"$$(nproc)" check-guest

check-guest: $(PROGRAM) $(GUEST_SUITES) $(GUEST_PROGRAMS) $$(TRACED_FIXTURES) $$(TARGET_FIXTURES)
	@tests/guest/run.sh $(GUEST) $^

# tidy-model.sh checks these.
TIDY_ELSEWHERE += $(wildcard tests/guest/model/*.c)
