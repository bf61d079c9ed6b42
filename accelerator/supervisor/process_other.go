//go:build !linux

package supervisor

import (
	"os"
	"syscall"
)

func self() (string, error) { return os.Executable() }

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func lower(pid int) {
	own, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	_ = syscall.Setpriority(syscall.PRIO_PGRP, pid, own+niceness)
}
