package supervisor

import (
	"fmt"
	"os"
	"syscall"
)

// self is still this build after an upgrade has replaced the file.
func self() (string, error) { return "/proc/self/exe", nil }

// attributes keep Ctrl-C from the child, which must outlive the drain, and end it with its parent even if it hangs.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// lower makes a child and its threads nicer than this process. A failure only costs latency.
func lower(pid int) {
	inverted, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	_ = syscall.Setpriority(syscall.PRIO_PGRP, pid, 20-inverted+niceness)
	// Where the kernel groups by session, as it does each of PostgreSQL's backends, only the group's niceness counts.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", pid), fmt.Append(nil, niceness), 0)
}
