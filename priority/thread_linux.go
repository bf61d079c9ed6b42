package priority

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func threadID() int { return syscall.Gettid() }

// nicest is the greatest niceness.
const nicest = 19

// lower adds to a thread's niceness. Past the greatest, the thread gets the idle policy, which weighs less
// still and gives way at once. A failure only costs latency.
func lower(id, steps int) {
	inverted, err := syscall.Getpriority(syscall.PRIO_PROCESS, id)
	if err != nil {
		return
	}
	niceness := 20 - inverted + steps
	if _ = syscall.Setpriority(syscall.PRIO_PROCESS, id, niceness); niceness > nicest {
		_ = unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_IDLE, Nice: nicest}, 0)
	}
}

// busy reports a thread that is running, or is waiting only for a processor.
func busy(id int) bool {
	stat, _ := os.ReadFile("/proc/self/task/" + strconv.Itoa(id) + "/stat")
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" R"))
}
