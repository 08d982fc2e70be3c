# make bench-stats   what counting adds to a cache hit; docs/performance.md has the method
# make screenshot    draws docs/hot-keys.png from a minute of load on the demo's endpoint
.PHONY: bench-stats bench-heat screenshot

# The assembler embeds these files, so the compiler's list of dependencies lacks them.
$(BUILD)/proxy/admin/page.o: $(wildcard proxy/admin/page/*)

# The page shows the program as it was started, so it is started by its bare name.
screenshot: $(BUILD)/tepid need-test
	PATH="$(abspath $(BUILD)):$$PATH" TEPID=tepid $(PYTHON) -m demo.screenshot docs/hot-keys.png

# An earlier release had bench-stats under this name.
bench-heat: bench-stats

bench-stats: $(BUILD)/tepid $(BUILD)/tests/bench/stats/count $(BENCH_PROGRAMS) need-demo
	@$(PYTHON) -m tests.bench.stats

$(BUILD)/tests/bench/stats/count: %: %.o $(BUILD)/tests/bench/proxy/wire.o $(BUILD)/libtepid.a
	$(call brief,LINK $@)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
