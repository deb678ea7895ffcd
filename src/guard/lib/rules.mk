# The heap guard's library is preloaded into targets, so it is never sanitized. It is linked with no
# C library, and embedded in ptortoise as a whole file.

GUARD_LIBRARY := $(BUILD)/libptortoise-guard.so

$(GUARD_LIBRARY): $(wildcard src/guard/lib/*.[ch]) src/guard/abi.h src/agent/abi.h | build-packages
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -flto -fpic -shared -nostdlib -ffreestanding -fno-plt \
		-fvisibility=hidden -fno-stack-protector -fno-omit-frame-pointer \
		-fno-optimize-sibling-calls -fcf-protection=none -U_FORTIFY_SOURCE \
		-Wl,-z,now,--hash-style=both -o $@ $(filter %.c,$^)

$(BUILD)/obj/src/guard/library_image.o: $(GUARD_LIBRARY)
$(BUILD)/obj/src/guard/library_image.o: LANGUAGE += -DGUARD_LIBRARY='"$(GUARD_LIBRARY)"'
