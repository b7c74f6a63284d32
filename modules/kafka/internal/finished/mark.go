// Package finished records which of a partition's messages have finished, in a
// form that a group's committed offset and its metadata can hold.
package finished

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// A Mark says that every message below High has finished, except the Pending.
type Mark struct {
	High    int64
	Pending []int64 // ascending, and all below High
}

// Offset is the offset to commit: everything below it has finished.
func (m Mark) Offset() int64 {
	if len(m.Pending) > 0 {
		return m.Pending[0]
	}
	return m.High
}

// Equal reports whether the two say the same.
func (m Mark) Equal(other Mark) bool {
	return m.High == other.High && slices.Equal(m.Pending, other.Pending)
}

// prefix names the format and its version. After it comes base64, without padding,
// of a checksum and then unsigned varints: the distance from each pending offset to
// the next, and from the last to High. The first is the committed offset itself.
const prefix = "lastcall/1:"

const (
	// maxMetadata is the brokers' default for offset.metadata.max.bytes.
	maxMetadata = 4096
	// maxDistances is how many bytes of varints fit in that.
	maxDistances = (maxMetadata-len(prefix))/4*3 - crc32.Size
)

// Metadata returns what to commit beside Offset. It is empty if the offset says it all.
func (m Mark) Metadata(topic string, partition int32) string {
	if len(m.Pending) == 0 {
		return ""
	}
	var distances []byte
	for i, next := range append(slices.Clone(m.Pending[1:]), m.High) {
		distances = binary.AppendUvarint(distances, uint64(next-m.Pending[i]))
	}
	data := append(checksum(topic, partition, m.Offset(), distances), distances...)
	return prefix + base64.RawStdEncoding.EncodeToString(data)
}

// checksum binds the distances to their place. A tool that resets an offset may
// keep the metadata, which would then name the wrong messages.
func checksum(topic string, partition int32, offset int64, distances []byte) []byte {
	place := fmt.Appendf(nil, "%s/%d@%d:", topic, partition, offset)
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(append(place, distances...)))
}

// Read returns what a commit says. It ignores metadata that is foreign, damaged
// or for another offset, which repeats messages and never skips one.
func Read(topic string, partition int32, offset int64, metadata string) Mark {
	plain := Mark{High: offset}
	encoded, ours := strings.CutPrefix(metadata, prefix)
	data, err := base64.RawStdEncoding.DecodeString(encoded)
	if !ours || err != nil || offset < 0 || len(data) < crc32.Size {
		return plain
	}
	sum, distances := data[:crc32.Size], data[crc32.Size:]
	if !slices.Equal(sum, checksum(topic, partition, offset, distances)) {
		return plain
	}
	m := plain
	for len(distances) > 0 {
		distance, n := binary.Uvarint(distances)
		next := m.High + int64(distance)
		if n <= 0 || next <= m.High {
			return plain
		}
		m.Pending, m.High, distances = append(m.Pending, m.High), next, distances[n:]
	}
	return m
}
