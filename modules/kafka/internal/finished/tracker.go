package finished

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A Tracker follows one owner's way through a partition. It is not safe for
// concurrent use.
type Tracker struct {
	high      int64   // one past the highest offset that has finished, here or before
	inherited []int64 // what earlier owners left pending, and has not been read yet
	open      []int64 // read and not finished, ascending
	unread    int64   // one past the latest offset read
}

// Resume continues from an earlier owner's mark.
func Resume(m Mark) *Tracker {
	return &Tracker{high: m.High, inherited: slices.Clone(m.Pending), unread: m.Offset()}
}

// Wanted is the next offset that is worth reading.
func (t *Tracker) Wanted() int64 {
	if len(t.inherited) > 0 {
		return t.inherited[0]
	}
	return max(t.unread, t.high)
}

// Pass notes that no message below offset is still to be read, as after
// compaction or retention.
func (t *Tracker) Pass(offset int64) {
	t.unread = max(t.unread, offset)
	for len(t.inherited) > 0 && t.inherited[0] < offset {
		t.inherited = t.inherited[1:]
	}
}

// Read notes the next message, and reports whether it has to be handled. If so,
// it stays pending until Finish.
func (t *Tracker) Read(offset int64) bool {
	t.Pass(offset)
	wanted := offset == t.Wanted()
	if wanted {
		t.open = append(t.open, offset)
	}
	t.Pass(offset + 1)
	return wanted
}

// Finish notes that a message need never be handled again.
func (t *Tracker) Finish(offset int64) {
	i, _ := slices.BinarySearch(t.open, offset)
	t.open, t.high = slices.Delete(t.open, i, i+1), max(t.high, offset+1)
}

// HasRoom reports whether the mark would fit in a commit after one more message,
// whichever of the open ones finish. No distance takes more bytes than the span of all.
func (t *Tracker) HasRoom() bool {
	if len(t.open) == 0 || len(t.inherited) > 0 { // reading adds nothing to an inherited mark
		return true
	}
	each := (bits.Len64(uint64(max(t.unread, t.high)-t.open[0])) + 6) / 7
	return len(t.open)*each+2*binary.MaxVarintLen64 <= maxDistances
}

// Mark returns what has finished.
func (t *Tracker) Mark() Mark {
	pending := slices.Concat(t.open, t.inherited)
	below, _ := slices.BinarySearch(pending, t.high)
	return Mark{High: t.high, Pending: pending[:below]}
}

// Left returns how many offsets have not finished in a log that ends at end.
func (t *Tracker) Left(end int64) int64 {
	return int64(len(t.open)+len(t.inherited)) + max(end-max(t.unread, t.high), 0)
}
