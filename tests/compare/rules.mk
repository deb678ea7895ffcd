TEST_FIXTURES += $(ANTIFUZZ) $(FIXTURES)/compare/loops

$(FIXTURES)/compare/loops: tests/compare/fixtures/loops.S
	@mkdir -p $(@D)
	$(CC) -nostdlib -static -o $@ $<

TEST_FIXTURES += $(FIXTURES)/compare/canaries

$(FIXTURES)/compare/canaries: tests/compare/fixtures/canaries.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -o $@ $<
