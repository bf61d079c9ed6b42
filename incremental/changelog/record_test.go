package changelog

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFormatIsStable(t *testing.T) {
	record := Record{Origin: "o", From: 1, To: 2, Skip: 3, Frames: AppendFrame(nil, []byte("T"))}
	const seven = "\x00\x00\x00\x00\x00\x00\x00"
	version1 := []byte("AXP\x01" + seven + "\x09" + "\x00\x00\x00\x00" + "\x00\x00\x00\x01" +
		seven + "\x01" + seven + "\x02" + seven + "\x03" + "\x01o" + "\x00\x00\x00\x01T")
	require.Equal(t, [][]byte{version1}, fragments(record, 9))
	whole, err := assembler{}.add(version1, 0)
	require.NoError(t, err)
	opened, err := decodeRecord(whole.body)
	require.NoError(t, err)
	require.Equal(t, record, opened)
	require.Zero(t, opened.Heartbeat())

	beat := Record{Frames: []byte("\x00\x00\x00\x0aH\x02" + seven + "\x07")}
	require.Equal(t, Heartbeat{Started: 7, Synced: true}, beat.Heartbeat())
	require.Equal(t, beat.Frames, beat.Heartbeat().Frames())
}

func TestFragmentsAmidOthers(t *testing.T) {
	record := Record{Origin: "o", To: 5, Frames: bytes.Repeat([]byte("x"), 2*fragmentBytes)}
	ours, abandoned := fragments(record, 1), fragments(record, 2)
	a := assembler{}
	for offset, message := range [][]byte{abandoned[1], ours[0], abandoned[0], ours[0], ours[1], ours[1]} {
		whole, err := a.add(message, int64(offset))
		require.NoError(t, err)
		require.Nil(t, whole)
	}
	whole, err := a.add(ours[2], 6)
	require.NoError(t, err)
	require.EqualValues(t, 1, whole.offset)
	decoded, err := decodeRecord(whole.body)
	require.NoError(t, err)
	require.Equal(t, record, decoded)
}

func TestForeignMessages(t *testing.T) {
	_, err := assembler{}.add([]byte(`{"op": "another producer's message"}`), 4)
	require.ErrorContains(t, err, "offset 4 is not accelproxy's")
	newer := fragments(Record{}, 1)[0]
	newer[len(magic)]++
	_, err = assembler{}.add(newer, 0)
	require.ErrorContains(t, err, "has format 2")
}

func TestTruncatedTuple(t *testing.T) {
	tuple, values := AppendTuple(nil, TagNew, [][]byte{[]byte("abc"), nil, unchanged, {}}), make([][]byte, 4)
	for size := range len(tuple) {
		_, _, err := CutTuple(tuple[:size], values)
		require.ErrorIs(t, err, ErrMalformed)
	}
	_, _, err := CutTuple(tuple, values)
	require.NoError(t, err)
	require.Equal(t, [][]byte{[]byte("abc"), nil, unchanged, {}}, values)
	require.True(t, IsUnchanged(values[2]))
	require.False(t, IsUnchanged([]byte("u")))
}
