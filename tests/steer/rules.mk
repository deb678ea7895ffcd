STEER := $(FIXTURES)/steer
STEER_FLAGS := -Wall -Wextra $(if $(WERROR),-Werror)
VALUES := $(addprefix $(STEER)/values-,gcc clang)
TEST_FIXTURES += $(VALUES) $(STEER)/ladder $(STEER)/decoyed

$(VALUES): $(STEER)/values-%: targets/bugs/values.c
	@mkdir -p $(@D)
	$* -std=gnu11 -O2 -s $(STEER_FLAGS) -o $@ $<

$(STEER)/libsummit.so: tests/steer/fixtures/summit.cc
	@mkdir -p $(@D)
	$(CXX) -O1 $(STEER_FLAGS) -fpic -shared -o $@ $<

$(STEER)/ladder: tests/steer/fixtures/ladder.c $(STEER)/libsummit.so
	$(CC) -std=gnu11 -O1 $(STEER_FLAGS) -o $@ $< -L$(STEER) -lsummit -Wl,-rpath,'$$ORIGIN'

$(STEER)/decoyed: tests/steer/fixtures/decoyed.c targets/antifuzz/decoys.S
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -s $(STEER_FLAGS) -o $@ $^

check-guest: $(STEER)/values-gcc $(STEER)/ladder $(STEER)/libsummit.so
