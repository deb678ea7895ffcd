CAMPAIGN_FIXTURES := $(addprefix $(FIXTURES)/fuzz/,target variant instrumented)
TEST_FIXTURES += $(CAMPAIGN_FIXTURES) $(DEMO)

$(CAMPAIGN_FIXTURES): FIXTURE_CC = $(CC)
$(FIXTURES)/fuzz/variant: FIXTURE_CC = $(CC) -DVARIANT
$(FIXTURES)/fuzz/instrumented: FIXTURE_CC = AFL_QUIET=1 afl-clang-fast
$(CAMPAIGN_FIXTURES): tests/fuzz/fixtures/target.c
	@mkdir -p $(@D)
	$(FIXTURE_CC) -std=c11 -D_GNU_SOURCE -O1 -o $@ $<
