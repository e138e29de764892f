package bench

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cpuTimes holds CPU time by program. It covers the whole machine, which a benchmark should have to itself.
type cpuTimes map[string]time.Duration

func readCPUTimes() cpuTimes {
	const tick = 10 * time.Millisecond
	times := cpuTimes{}
	for _, process := range must(filepath.Glob("/proc/[0-9]*")) {
		command, _ := os.ReadFile(process + "/cmdline")
		stat, err := os.ReadFile(process + "/stat")
		if err != nil || len(command) == 0 {
			continue
		}
		words := strings.Split(string(command), "\x00")
		program := filepath.Base(words[0])
		if program == "musterd" {
			program = words[1]
		}
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
		times[program] += time.Duration(must(strconv.Atoi(fields[12]))+must(strconv.Atoi(fields[13]))) * tick
	}
	return times
}

// during adds what each program uses while something runs.
func (c cpuTimes) during(run func()) {
	before := readCPUTimes()
	run()
	for program, used := range readCPUTimes() {
		c[program] += max(used-before[program], 0)
	}
}

// reportCPU shows where a round's time went, on average.
func (b *bench) reportCPU(what string, muster, floor cpuTimes) {
	list := func(times cpuTimes) string {
		var parts []string
		for _, program := range slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Compare(times[b], times[a]) }) {
			if each := times[program] / time.Duration(b.rounds); each >= 20*time.Millisecond {
				parts = append(parts, fmt.Sprint(program, " ", each.Round(10*time.Millisecond)))
			}
		}
		return strings.Join(parts, ", ")
	}
	b.report("CPU time: "+what, list(muster), list(floor), "", "")
}
