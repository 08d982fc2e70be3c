# make          builds build/tepid
# make demo     shows it at work, with no AWS account; make run leaves the same set-up running
# make test     runs every test; docs/testing.md has the finer targets
# SANITIZE=1    builds and tests with ASan and UBSan, in build/sanitize
BUILD := build$(if $(SANITIZE),/sanitize)
LIBRARIES := libevent_core libevent_extra openssl yaml-0.1 zlib libdeflate hiredis jansson expat
# The system's Python is the one that sees the system's boto3 and pytest.
export PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
export TEPID := $(abspath $(BUILD)/tepid)

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(JOBS) --no-print-directory
endif

.PHONY: all demo run clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tepid

# Make brings an included file up to date first, so the libraries are installed before anything asks for them.
ifneq ($(MAKECMDGOALS),clean)
include build/libraries.mk
endif
build/libraries.mk: Makefile scripts/packages.txt
	@scripts/install build
	@mkdir -p $(@D)
	@scripts/library-flags $(LIBRARIES) > $@

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
ifdef SANITIZE
CFLAGS ?= -O1 -g1
CHECKS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
CFLAGS ?= -O2 -g
CHECKS := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection -fPIE -fno-plt
# Most calls are to small functions in other files. Tests link the same objects without this, which is quicker.
OBJECT_LTO := $(if $(findstring clang,$(shell $(CC) --version 2>&1 || true)),,-flto -ffat-lto-objects)
LINK_CHECKS := -pie -Wl,-z,relro,-z,now,-z,noexecstack
endif
ALL_CPPFLAGS = -I. -D_GNU_SOURCE $(LIBRARY_CPPFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 $(WARNINGS) $(if $(WERROR),-Werror) $(CHECKS) $(CFLAGS)
LINK_LTO := -fno-lto
ALL_LDFLAGS = $(LINK_LTO) $(LINK_CHECKS) -Wl,--as-needed $(LDFLAGS)
LIBS = $(LIBRARY_LIBS) -lcsv -lm -pthread

SOURCE_DIRS := $(wildcard base shard cache conf proxy)
MAIN := proxy/cli/main.c
SOURCES := $(filter-out $(MAIN),$(sort $(shell find $(SOURCE_DIRS) -name '*.c')))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(if $(LLHTTP_SOURCES),$(addprefix $(BUILD)/llhttp/,api.o http.o llhttp.o))

$(BUILD)/tepid: $(BUILD)/$(MAIN:.c=.o) $(BUILD)/libtepid.a
	$(call brief,LINK $@)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/libtepid.a: $(OBJECTS)
	@$(RM) $@
	@$(AR) qcs $@ $^

$(OBJECTS): ALL_CFLAGS += $(OBJECT_LTO)
$(BUILD)/proxy/admin/page.o: OBJECT_LTO := # it would not see the symbols that assembly defines there
$(BUILD)/tepid: private LINK_LTO := $(if $(OBJECT_LTO),-flto=auto)

$(BUILD)/%.o: %.c | build/libraries.mk
	@mkdir -p $(@D)
	$(call brief,CC $<)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# With SSE 4.2 it crosses headers 16 bytes at a time. `make LLHTTP_CFLAGS=` builds for processors below x86-64-v2.
LLHTTP_CFLAGS ?= $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),-msse4.2)
$(BUILD)/llhttp/%.o: $(LLHTTP_SOURCES)/%.c
	@mkdir -p $(@D)
	$(call brief,CC $<)$(CC) $(ALL_CPPFLAGS) $(CHECKS) $(OBJECT_LTO) $(LLHTTP_CFLAGS) $(CFLAGS) -c -o $@ $<

# Prints a short line in place of the command that follows: the command itself with V=1, nothing with -s.
brief = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo '$(1)';))

# need-GROUP installs what scripts/packages.txt lists for GROUP.
need-%:
	@scripts/install $*

demo: $(BUILD)/tepid need-demo
	@$(PYTHON) -m demo $(SCENES)

run: $(BUILD)/tepid need-demo
	@$(PYTHON) -m demo.playground

clean:
	$(RM) -r build

-include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
