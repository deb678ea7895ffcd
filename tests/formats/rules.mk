SEALED := $(addprefix $(FIXTURES)/formats/sealed-,gcc clang)
MUTATORS := $(patsubst %,$(FIXTURES)/formats/lib%.so,hex trimming havoc sending stateful)
TEST_FIXTURES += $(SEALED) $(MUTATORS)

$(SEALED): $(FIXTURES)/formats/sealed-%: tests/formats/fixtures/sealed.c
	@mkdir -p $(@D)
	$* -std=gnu11 -D_GNU_SOURCE -O2 -s -Wall -Wextra $(if $(WERROR),-Werror) -o $@ $<

$(MUTATORS): $(FIXTURES)/formats/lib%.so: tests/formats/fixtures/mutator.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O1 -Wall -Wextra $(if $(WERROR),-Werror) -DMUTATOR_$* -fpic -shared -o $@ $<

check-guest: $(FIXTURES)/formats/sealed-gcc $(FIXTURES)/formats/libhex.so

# The table of docs/mending.md. It takes 20 minutes, and needs Debian's 7zip beside the benchmarks'.
MENDING := $(BUILD)/tests/formats/bench
.PHONY: bench-mending
bench-mending: $(PROGRAM) $$(BENCH)/inputs
	@rm -rf $(MENDING) && mkdir -p $(MENDING)/seeds && cp -r $(BENCH)/inputs $(MENDING)
	@cd $(MENDING)/inputs && 7zz a -mtm=off -mhc=off texts.7z text.xml text.json >/dev/null && \
		tar --mtime=2020-01-01 -b1 -cf texts.tar text.xml text.json && \
		for seed in image.png texts.7z texts.tar small.o image.tif text.xml; do \
			install -D $$seed ../seeds/$$seed/$$seed; done
	@SEED_FOLDERS=$(abspath $(MENDING)/seeds) $(PROGRAM) compare --discard -o $(MENDING)/results \
		tests/formats/mending.plan
