package config

import (
	"reflect"

	"github.com/alecthomas/kong"
)

// KeepUnreloadable compares two parses of one command line. Each flag that differs and has no reload tag gets its
// running value back, and is named.
func KeepUnreloadable(running, reread *kong.Context) (names []string) {
	before := running.Flags()
	for i, flag := range reread.Flags() {
		if !flag.Tag.Has("reload") && !reflect.DeepEqual(flag.Target.Interface(), before[i].Target.Interface()) {
			flag.Target.Set(before[i].Target)
			names = append(names, flag.Name)
		}
	}
	return names
}
