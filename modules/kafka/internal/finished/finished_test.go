package finished_test

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lastcall/lastcall/modules/kafka/internal/finished"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.steps": "150"} {
		if err := flag.Set(name, value); err != nil { // the command line can still choose others
			panic(err)
		}
	}
	m.Run()
}

// A world is one partition, its group's commit, and its present owner.
type world struct {
	log []int64 // the offsets that hold a message
	end int64

	offset   int64
	metadata string

	owner    *finished.Tracker
	position int64   // of the owner's reader
	running  []int64 // what the owner has read and not finished

	owed map[int64]bool // messages that must still be handled
	safe map[int64]bool // those that must not be handled again
	done []int64        // finished since the last commit
}

func (w *world) takeOver() {
	w.owner = finished.Resume(finished.Read("orders", 3, w.offset, w.metadata))
	w.position, w.running, w.done = w.owner.Wanted(), nil, nil
}

func (w *world) commit(t *rapid.T) {
	mark := w.owner.Mark()
	w.offset, w.metadata = mark.Offset(), mark.Metadata("orders", 3)
	if len(w.metadata) > 4096 {
		t.Fatalf("the metadata has %d bytes", len(w.metadata))
	}
	for _, offset := range w.done {
		w.safe[offset] = true
	}
}

// read reports false at the end of the log.
func (w *world) read(t *rapid.T) bool {
	i, _ := slices.BinarySearch(w.log, w.position)
	if i == len(w.log) || !w.owner.HasRoom() {
		return false
	}
	offset := w.log[i]
	w.position = offset + 1
	if w.owner.Read(offset) {
		w.running = append(w.running, offset)
		if w.safe[offset] {
			t.Fatalf("%d was finished and committed, and is handled again", offset)
		}
	}
	return true
}

func (w *world) finish(i int) {
	offset := w.running[i]
	w.owner.Finish(offset)
	delete(w.owed, offset)
	w.running, w.done = slices.Delete(w.running, i, i+1), append(w.done, offset)
}

// forget is for whatever loses the metadata, after which repeats are allowed.
func (w *world) forget() {
	clear(w.safe)
	w.takeOver()
}

func TestNoMessageIsEverSkipped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{owed: map[int64]bool{}, safe: map[int64]bool{}}
		w.takeOver()
		some := func(label string, most int) int { return rapid.IntRange(0, most).Draw(t, label) }
		t.Repeat(map[string]func(*rapid.T){
			"produce": func(*rapid.T) {
				for range 1 + some("messages", 8) {
					w.end += rapid.SampledFrom([]int64{0, 0, 0, 1, 200, 1 << 33}).Draw(t, "gap")
					w.log, w.owed[w.end] = append(w.log, w.end), true
					w.end++
				}
			},
			"read": func(t *rapid.T) {
				for range 1 + some("messages", 8) {
					w.read(t)
				}
			},
			"seek": func(*rapid.T) { w.position = w.owner.Wanted() },
			"finish": func(*rapid.T) {
				for range min(1+some("messages", 4), len(w.running)) {
					w.finish(some("which", len(w.running)-1))
				}
			},
			"commit":    w.commit,
			"crash":     func(*rapid.T) { w.takeOver() },
			"rebalance": func(t *rapid.T) { w.commit(t); w.takeOver() },
			"compact": func(*rapid.T) {
				if len(w.log) > 0 {
					i := some("which", len(w.log)-1)
					delete(w.owed, w.log[i])
					w.log = slices.Delete(w.log, i, i+1)
				}
			},
			"an operator resets the offset": func(*rapid.T) {
				to := append([]int64{0}, w.log...)[some("to", len(w.log))]
				if to == w.offset || rapid.Bool().Draw(t, "the tool clears the metadata") {
					w.metadata = ""
				}
				w.offset = to
				for _, offset := range w.log {
					if w.owed[offset] = true; offset < to {
						delete(w.owed, offset)
					}
				}
				w.forget()
			},
			"a Java consumer has the partition": func(*rapid.T) {
				i, _ := slices.BinarySearch(w.log, w.offset)
				for _, offset := range w.log[i:min(i+some("messages", 3), len(w.log))] {
					delete(w.owed, offset)
					w.offset = offset + 1
				}
				w.metadata = rapid.SampledFrom([]string{"", "AQAAAYw0", w.metadata}).Draw(t, "its metadata")
				w.forget()
			},
			"the metadata is damaged": func(*rapid.T) {
				if text := []byte(w.metadata); len(text) > 0 {
					text[some("where", len(text)-1)] = rapid.Byte().Draw(t, "byte")
					w.metadata = string(text[:len(text)-some("cut", min(2, len(text)))])
					w.forget()
				}
			},
		})
		for w.read(t) || len(w.running) > 0 {
			for len(w.running) > 0 {
				w.finish(0)
			}
		}
		if len(w.owed) > 0 {
			t.Fatalf("these were skipped: %v", w.owed)
		}
	})
}

func TestItStopsRunningAheadBeforeTheMetadataWouldNotFit(t *testing.T) {
	for _, gap := range []int64{1, 127, 128, 20_000, math.MaxInt64 / 1000} {
		tracker, pending := finished.Resume(finished.Mark{}), 0
		offset := int64(0)
		for ; tracker.HasRoom(); offset += gap {
			tracker.Read(offset)
			pending++
		}
		tracker.Finish(offset - gap)
		mark := tracker.Mark()
		metadata := mark.Metadata("orders", 0)
		if len(metadata) > 4096 || pending < 300 || !finished.Read("orders", 0, 0, metadata).Equal(mark) {
			t.Errorf("with gaps of %d, %d pending messages take %d bytes", gap, pending, len(metadata))
		}
	}
}

// The fixture is never edited: brokers hold such commits.
func TestCommitsOfVersion1AreRead(t *testing.T) {
	var commits []struct {
		Topic     string
		Partition int32
		Offset    int64
		Metadata  string
		Means     finished.Mark
	}
	data, err := os.ReadFile("testdata/v1.json")
	if err == nil {
		err = json.Unmarshal(data, &commits)
	}
	if err != nil || len(commits) == 0 {
		t.Fatal(err)
	}
	for _, c := range commits {
		if got := finished.Read(c.Topic, c.Partition, c.Offset, c.Metadata); !got.Equal(c.Means) {
			t.Errorf("%+v reads as %+v", c, got)
		}
	}
}
