# The agent runs inside the target, with no C library, no sanitizer and no vector registers.
# It is linked for its fixed address and embedded in ptortoise as plain bytes.

AGENT := $(BUILD)/agent
AGENT_SOURCES := $(wildcard $(AGENT_FOLDERS:=/*.c)) src/agent/core/switch.S
AGENT_OBJECTS := $(patsubst src/agent/%,$(BUILD)/obj/agent/%.o,$(AGENT_SOURCES))
AGENT_FLAGS := -O2 -g -ffreestanding -fpie -fvisibility=hidden -fno-stack-protector \
	-fno-strict-aliasing -fcf-protection=none -mgeneral-regs-only -U_FORTIFY_SOURCE

$(BUILD)/obj/agent/%.o: src/agent/% | build-packages
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(AGENT_FLAGS) -MMD -MP -c -o $@ $<

$(AGENT).lds: src/agent/agent.lds.S src/agent/abi.h
	@mkdir -p $(@D)
	$(CC) -Isrc -E -P -o $@ $<

$(AGENT).elf: $(AGENT).lds $(AGENT_OBJECTS)
	$(LD) -static --no-relax -e agent_main -T $< -o $@ $(AGENT_OBJECTS)

$(AGENT).bin: $(AGENT).elf
	objcopy -O binary -j .text $< $@

$(BUILD)/obj/src/agent/image.o: $(AGENT).bin
$(BUILD)/obj/src/agent/image.o: LANGUAGE += -DAGENT_BIN='"$(AGENT).bin"'
