# The driver of --call runs in the target, so it is never sanitized. It is linked against empty
# libraries, which gives it their names and none of this machine's symbol versions.

CALL_DRIVER := $(BUILD)/call/driver.so

$(BUILD)/call/lib%: | build-packages
	@mkdir -p $(@D)
	$(CC) -shared -nostdlib -Wl,-soname,$(@F) -o $@ -x c /dev/null

$(CALL_DRIVER): $(wildcard src/agent/call/*.[chS]) $(BUILD)/call/libdl.so.2 \
		$(BUILD)/call/libc.so.6 src/agent/call_plan.h src/agent/core/sys.h
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -fpic -shared -nostdlib -fno-stack-protector -U_FORTIFY_SOURCE \
		-Wl,-z,now,-e,_start,--no-as-needed,-Bsymbolic-functions,--hash-style=both,--spare-dynamic-tags=2 \
		-o $@ $(filter-out %.h,$^)

$(BUILD)/obj/src/target/call/driver_image.o: $(CALL_DRIVER)
$(BUILD)/obj/src/target/call/driver_image.o: LANGUAGE += -DCALL_DRIVER='"$(CALL_DRIVER)"'
