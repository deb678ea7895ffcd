# `make bench` prints every ratio of docs/performance.md; `make bench-NAME` prints one part.
# LIBXDC, AFL_QEMU, XMLLINT_PLAIN and XMLLINT_AFL name peers that were built elsewhere.

BENCH := $(BUILD)/tests/bench
BENCHMARKS := execution native decode first-run queue workers sandbox ways guard
BENCH_PROGRAMS := $(addprefix $(BENCH)/,execution native decode queue guard)
# The tests build them too, so that none is left behind by a change.
TEST_FIXTURES += $(BENCH_PROGRAMS) $(BENCH)/json_ways

$(BENCH)/queue: $(call objects,tests/fuzz/fake_runner.c)
$(BENCH_PROGRAMS): $(BENCH)/%: $(BUILD)/obj/tests/bench/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(LIBRARY) $(LIBS)

$(BENCH)/fork_server.so: tests/bench/fork_server.c tests/bench/fork_server.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -fpic -shared -o $@ $< -ldl

$(BENCH)/json_ways: tests/bench/json_ways.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -Wl,-z,now -o $@ $< -ljansson

$(BENCH)/inputs: tests/stock/make-inputs.sh
	@rm -rf $@ && mkdir -p $@ && $< $@ && cp /usr/bin/true $@/small.elf

.PHONY: bench $(BENCHMARKS:%=bench-%)
bench:
	@.scripts/packages.sh install build stock bench
	@for name in $(BENCHMARKS); do $(MAKE) -s bench-$$name && echo || exit 1; done

bench-execution: $(BENCH)/execution $(BENCH)/fork_server.so $(BENCH)/inputs
	@PTORTOISE_CACHE=off $< $(abspath $(BENCH)/fork_server.so) $(BENCH)/inputs

bench-native: $(BENCH)/native $(BENCH)/inputs
	@$^

bench-decode: $(BENCH)/decode
	@PTORTOISE_CACHE=off $<

bench-first-run: $(PROGRAM)
	@tests/bench/first_run.sh $(PROGRAM)

bench-queue: $(BENCH)/queue
	@$<

bench-workers: $(PROGRAM)
	@tests/bench/workers.sh $(PROGRAM)

bench-guard: $(BENCH)/guard $(BENCH)/inputs
	@$< $(BENCH)/inputs

bench-sandbox: $(PROGRAM) $(BENCH)/inputs
	@tests/bench/sandbox.sh $^

bench-ways: $(PROGRAM) $(BENCH)/json_ways
	@tests/bench/ways.sh $^ $(RUNS)

# These run whole campaigns for 10 minutes to two hours, and so are no part of `make bench`.
BENCH_PLANS := $(patsubst tests/bench/%.plan,%,$(wildcard tests/bench/*.plan))
.PHONY: $(BENCH_PLANS:%=bench-%) bench-campaigns bench-endurance
$(BENCH_PLANS:%=bench-%): bench-%: $(PROGRAM) $(BENCH)/seeds
	@rm -rf $(BENCH)/$*
	@SEED_FOLDERS=$(abspath $(BENCH)/seeds) $(PROGRAM) compare --discard -o $(BENCH)/$* tests/bench/$*.plan

bench-campaigns: $(PROGRAM) $(BENCH)/seeds $(FIXTURES)/traced/helpers
	@tests/bench/campaigns.sh $^

# A folder for each input.
$(BENCH)/seeds: $(BENCH)/inputs
	@.scripts/packages.sh install bench
	@rm -rf $@ && for seed in $</*; do install -D -t $@/$${seed##*/} $$seed; done
	@cd $< && mkdir ../seeds/texts.7z ../seeds/texts.tar && \
		7zz a -mtm=off -mhc=off ../seeds/texts.7z/seed text.xml text.json >/dev/null && \
		tar --mtime=2020-01-01 -b1 -cf ../seeds/texts.tar/seed text.xml text.json

bench-endurance: $(PROGRAM) $(BENCH)/inputs
	@tests/bench/endurance.sh $(PROGRAM) $(BENCH)/inputs $(MINUTES)
