package source

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"strings"
)

// CopyHeader starts COPY's binary format: the signature, with no flags and no extension.
const CopyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

var copyEscapes = strings.NewReplacer(`\\`, `\`, `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\t`, "\t", `\v`, "\v")

// reframer takes COPY's text format, a row in each Write, and passes it on framed as binary. The values stay text.
type reframer struct {
	to     io.Writer
	packet []byte
}

func (r *reframer) Write(line []byte) (int, error) {
	row := bytes.TrimSuffix(line, []byte("\n"))
	r.packet = binary.BigEndian.AppendUint16(r.packet, uint16(1+bytes.Count(row, []byte("\t"))))
	for value := range bytes.SplitSeq(row, []byte("\t")) {
		if string(value) == `\N` {
			r.packet = binary.BigEndian.AppendUint32(r.packet, math.MaxUint32)
			continue
		}
		if bytes.IndexByte(value, '\\') >= 0 {
			value = []byte(copyEscapes.Replace(string(value)))
		}
		r.packet = append(binary.BigEndian.AppendUint32(r.packet, uint32(len(value))), value...)
	}
	_, err := r.to.Write(r.packet)
	r.packet = r.packet[:0]
	return len(line), err
}
