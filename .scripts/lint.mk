# FILES='cfg/loops.c ...' limits `make lint` and `make format` to some C files.
FILES ?= $(shell find cfg decoder src targets tests -name '*.[ch]' -o -name '*.cc')
SCRIPTS = $(wildcard .ci/run) $(shell find .scripts targets tests -name '*.sh')
# An area's rules.mk adds to TIDY_ELSEWHERE the files that it checks with flags of its own.
TIDY_GOALS := $(addprefix tidy/,$(filter-out %.h $(TIDY_ELSEWHERE),$(FILES)))
# The analyzer's default of 225,000 steps for each function takes three times as long.
TIDY_DEPTH ?= -Xclang -analyzer-config -Xclang max-nodes=50000

.PHONY: lint format check-format check-scripts check-layers $(TIDY_GOALS)
lint: check-format check-scripts check-layers $(TIDY_GOALS)

format:
	@clang-format -i $(FILES)

check-format:
	@clang-format --dry-run --Werror $(FILES)

check-layers:
	@.scripts/layers.sh $(CC) $(LANGUAGE) $(WARNINGS) -Werror

check-scripts:
	@shellcheck -x $(SCRIPTS)

$(TIDY_GOALS): tidy/%:
	@out=$$(clang-tidy --quiet $* -- $(if $(filter %.cc,$*),-std=c++17,$(LANGUAGE)) \
		$(TEST_DEFINES) $(TIDY_DEPTH) $(TIDY_FLAGS) 2>&1) || { echo "$$out"; exit 1; }
