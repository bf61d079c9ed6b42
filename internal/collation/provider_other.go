//go:build !linux

package collation

import "errors"

func openProvider(Spec) (provider, error) {
	return nil, errors.New("collations are used only on Linux")
}
