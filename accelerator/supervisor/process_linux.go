package supervisor

import "syscall"

// self is still this build after an upgrade has replaced the file.
func self() (string, error) { return "/proc/self/exe", nil }

// attributes keep Ctrl-C from the child, which must outlive the drain, and end it with its parent even if it hangs.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func ownNiceness() int {
	inverted, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	return 20 - inverted
}
