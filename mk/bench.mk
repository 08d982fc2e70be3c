# make bench [BENCH='--turns 3 hit write']: tepid beside its peers. docs/performance.md has the method.
# make bench-import: the order of an import on the throttling model, then its scale.
BENCH_PROGRAMS := $(addprefix $(BUILD)/tests/bench/proxy/,canned load)

.PHONY: bench bench-import

bench: $(BUILD)/tepid $(BENCH_PROGRAMS) $(BUILD)/tests/unit/simulation/hot_item_test need-demo need-bench
	@$(PYTHON) -m tests.bench.proxy $(BENCH)

bench-import: $(BUILD)/tepid need-demo
	@$(PYTHON) -m tests.bench.import_order
	@$(PYTHON) -m tests.bench.import_scale

$(BENCH_PROGRAMS): %: %.o $(BUILD)/tests/bench/proxy/wire.o $(BUILD)/libtepid.a
	$(call brief,LINK $@)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
