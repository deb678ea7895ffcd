# The programs that the self-test traces. They are never sanitized, and are embedded in ptortoise.

SPECIMEN := $(BUILD)/specimen

$(SPECIMEN)/main: src/doctor/specimen/main.c src/doctor/specimen/protocol.h | build-packages
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -s -pthread -Wl,-z,now -o $@ $<

$(SPECIMEN)/bare: src/doctor/specimen/bare.S | build-packages
	@mkdir -p $(@D)
	$(CC) -s -static -nostdlib -o $@ $<

$(BUILD)/obj/src/doctor/specimen_image.o: $(SPECIMEN)/main $(SPECIMEN)/bare
$(BUILD)/obj/src/doctor/specimen_image.o: LANGUAGE += \
	-DSPECIMEN_MAIN='"$(SPECIMEN)/main"' -DSPECIMEN_BARE='"$(SPECIMEN)/bare"'
