# make test-new-libipt  the decoder's tests with Debian 13's libipt, which has the same soname
# make bench-holes      what a hole in a hardware recording costs

TEST_FIXTURES += $(BUILD)/tests/bench/holes
$(BUILD)/tests/bench/holes: $(BUILD)/obj/tests/bench/holes.o $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

.PHONY: test-new-libipt bench-holes
test-new-libipt: $(PROGRAM) $(patsubst %.c,$(BUILD)/%,$(wildcard tests/decoder/test_*.c))
	@folder=$$(tests/decoder/fetch-libipt.sh trixie) && export LD_LIBRARY_PATH="$$folder" && \
		ldd $(PROGRAM) | grep -F "$$folder/libipt" && \
		JOBS=1 tests/support/run-programs.sh $(filter-out $(PROGRAM),$^)

bench-holes: $(BUILD)/tests/bench/holes
	@PTORTOISE_CACHE=off $<
