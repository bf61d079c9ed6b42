package frontend

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/prometheus/procfs"
)

// identPort is where PostgreSQL asks who owns a connection. Tests change it.
var identPort uint64 = 113

// mayRunIdent is false only if it is sure that no ident server listens on this machine.
func mayRunIdent() bool {
	const listening = 0x0a
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return true
	}
	v4, err := proc.NetTCP()   //nolint:staticcheck // Netlink would be a dependency for this alone.
	v6, err6 := proc.NetTCP6() //nolint:staticcheck // Likewise.
	if err != nil || err6 != nil && !errors.Is(err6, fs.ErrNotExist) {
		return true
	}
	for _, socket := range append(v4, v6...) {
		if socket.LocalPort == identPort && socket.St == listening {
			return true
		}
	}
	return false
}

// openToAll reports whether any user of this machine can connect to a Unix socket.
func openToAll(path string) bool {
	const write, search = 0o002, 0o001
	path, err := filepath.EvalSymlinks(path)
	for needed := fs.FileMode(write); err == nil; path, needed = filepath.Dir(path), search {
		var info fs.FileInfo
		if info, err = os.Stat(path); err != nil || info.Mode()&needed == 0 {
			break
		}
		if path == filepath.Dir(path) {
			return true
		}
	}
	return false
}
