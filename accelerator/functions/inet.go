package functions

import (
	"bytes"
	"net/netip"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

func inetFunctions() []duck.Function {
	return []duck.Function{
		ofText("inet_network", func(room, text []byte) []byte {
			p, err := parseInet(text)
			// PostgreSQL may print these in another way, with an IPv4 address at the end.
			if err != nil || p.Addr().Is6() && bytes.HasPrefix(p.Masked().Addr().AsSlice(), make([]byte, 10)) {
				return nil
			}
			return p.Masked().AppendTo(room)
		}),
		{Name: "inet_within", Parameters: []capi.Type{capi.TypeVarchar, capi.TypeVarchar}, Result: capi.TypeBoolean, Call: inetWithin},
	}
}

func parseInet(text []byte) (netip.Prefix, error) {
	if bytes.IndexByte(text, '/') >= 0 {
		return netip.ParsePrefix(string(text))
	}
	address, err := netip.ParseAddr(string(text))
	return netip.PrefixFrom(address, address.BitLen()), err
}

// inetWithin is <<=.
func inetWithin(in duck.Chunk, out *duck.Vector) error {
	var text []byte
	var outer netip.Prefix
	return strictly(in, out, func(row int) (err error) {
		if given := in.Columns[1].Bytes(row); !bytes.Equal(given, text) {
			if outer, err = parseInet(given); err != nil {
				return err
			}
			text = given
		}
		inner, err := parseInet(in.Columns[0].Bytes(row))
		*duck.At[bool](out, row) = inner.Bits() >= outer.Bits() && outer.Contains(inner.Addr())
		return err
	})
}
