package priority

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

func threadID() int { return syscall.Gettid() }

// lower adds to a thread's niceness. A failure only costs latency.
func lower(id, steps int) {
	if inverted, err := syscall.Getpriority(syscall.PRIO_PROCESS, id); err == nil {
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, id, 20-inverted+steps)
	}
}

// busy reports a thread that is running, or is waiting only for a processor.
func busy(id int) bool {
	stat, _ := os.ReadFile("/proc/self/task/" + strconv.Itoa(id) + "/stat")
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" R"))
}
