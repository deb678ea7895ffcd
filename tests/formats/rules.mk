SEALED := $(addprefix $(FIXTURES)/formats/sealed-,gcc clang)
MUTATORS := $(patsubst %,$(FIXTURES)/formats/lib%.so,hex trimming havoc sending stateful)
TEST_FIXTURES += $(SEALED) $(MUTATORS)

$(SEALED): $(FIXTURES)/formats/sealed-%: $(wildcard tests/formats/fixtures/sealed/*)
	@mkdir -p $(@D)
	$* -std=gnu11 -D_GNU_SOURCE -O2 -s -Wall -Wextra $(if $(WERROR),-Werror) -o $@ $(filter %.c,$^)

$(MUTATORS): $(FIXTURES)/formats/lib%.so: tests/formats/fixtures/mutator.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O1 -Wall -Wextra $(if $(WERROR),-Werror) -DMUTATOR_$* -fpic -shared -o $@ $<

check-guest: $(FIXTURES)/formats/sealed-gcc $(FIXTURES)/formats/libhex.so
