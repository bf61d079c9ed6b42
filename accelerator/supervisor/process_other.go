//go:build !linux

package supervisor

import (
	"os"
	"syscall"
)

func self() (string, error) { return os.Executable() }

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func ownNiceness() int {
	nice, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	return nice
}
