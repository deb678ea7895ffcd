TRIAGED := $(FIXTURES)/triage
TRIAGED_CC = mkdir -p $(@D) && $(CC) -D_GNU_SOURCE -O2 -Wall -Wextra $(if $(WERROR),-Werror) -pthread \
	-fno-stack-protector -o $@ $<
TEST_FIXTURES += $(addprefix $(TRIAGED)/,faults faults-protected faults-static two-bugs)

$(TRIAGED)/faults: tests/triage/fixtures/faults.c
	@$(TRIAGED_CC) -g
$(TRIAGED)/faults-protected: tests/triage/fixtures/faults.c
	@$(TRIAGED_CC) -fstack-protector-strong
$(TRIAGED)/faults-static: tests/triage/fixtures/faults.c
	@$(TRIAGED_CC) -s -static
$(TRIAGED)/two-bugs: targets/bugs/two_bugs.c
	@$(TRIAGED_CC) -s

# Each of these is built twice: as NAME-1, and as NAME-2 with more functions.
NEIGHBOURS := $(addprefix $(TRIAGED)/neighbours-,named stripped static clang)
TEST_FIXTURES += $(NEIGHBOURS:=-1) $(NEIGHBOURS:=-2) $(addprefix $(TRIAGED)/,release-1 release-2 release-3 stalls)

$(TRIAGED)/neighbours-stripped-%: NEIGHBOUR_FLAGS := -s
$(TRIAGED)/neighbours-static-%: NEIGHBOUR_FLAGS := -s -static
$(TRIAGED)/neighbours-clang-%: NEIGHBOUR_FLAGS := -s -O0 -no-pie -fno-pie
$(TRIAGED)/neighbours-clang-%: override CC := clang
$(TRIAGED)/neighbours-%: tests/triage/fixtures/neighbours.c
	@$(TRIAGED_CC) -w $(NEIGHBOUR_FLAGS) $(if $(filter %-2,$@),-DGROWN)
$(TRIAGED)/release-%: tests/triage/fixtures/release.c
	@$(TRIAGED_CC) -s -DRELEASE=$*
$(TRIAGED)/stalls: tests/triage/fixtures/stalls.c
	@$(TRIAGED_CC) -g

# For tests/guest/suites/test_triage.c, which needs the symbols.
check-guest: $(FIXTURES)/guest/lost
$(FIXTURES)/guest/lost: tests/guest/programs/lost.c
	@mkdir -p $(@D) && $(CC) -O1 -Wl,-z,now -o $@ $<
