package rolling

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// The keys of the stored progress. Every later release must read what this release stores.
const (
	RecordKey = "ensure.maintenance"      // a record, while the node's turn is unfinished
	DoneKey   = "ensure.maintenance.done" // the IDs that are finished, oldest first, as a JSON array
)

// IsOwnKey reports whether a label or an annotation holds the state of a maintenance, on a node or on a cluster.
func IsOwnKey(key string) bool { return key == RecordKey || strings.HasPrefix(key, RecordKey+".") }

const (
	format = 1
	// mostDone limits the IDs that a node remembers, since each is in every list of nodes.
	mostDone = 100
)

// stage is how far a node's turn has come.
type stage string

const (
	draining stage = "draining"
	working  stage = "working" // Work may have begun
	worked   stage = "worked"  // Work has succeeded
	done     stage = "done"    // only in reports: the ID moves to DoneKey
)

// record is a node's turn in one maintenance. The zero value means that no turn is unfinished.
type record struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Stage  stage  `json:"stage"`
	// Restore is the node's availability from before the drain.
	Restore string `json:"restore"`
	// Boot is the node's Boot from just before Work.
	Boot string `json:"boot,omitempty"`
}

// progress is all that is stored on a node.
type progress struct {
	record record
	done   []string
}

func readProgress(stored map[string]string) (p progress, _ error) {
	if text := stored[DoneKey]; text != "" && json.Unmarshal([]byte(text), &p.done) != nil {
		return progress{}, fmt.Errorf("%s is not a JSON array of IDs; correct it or remove it", DoneKey)
	}
	text := stored[RecordKey]
	if text == "" {
		return p, nil
	}
	r := &p.record
	switch err := json.Unmarshal([]byte(text), r); {
	case r.Format > format:
		return progress{}, fmt.Errorf("%s has format %d; use the later release of this library that wrote it", RecordKey, r.Format)
	case err != nil, r.Format != format, r.ID == "", r.Restore == "", !slices.Contains([]stage{draining, working, worked}, r.Stage):
		return progress{}, fmt.Errorf("%s is not the record of a maintenance; correct it or remove it", RecordKey)
	default:
		return p, nil
	}
}

// stageOf returns "" if the node's turn in the maintenance has not begun.
func (p progress) stageOf(id string) stage {
	switch {
	case p.record.ID == id:
		return p.record.Stage
	case slices.Contains(p.done, id):
		return done
	default:
		return ""
	}
}

// finished returns the values that end the node's turn, and the IDs that the node then forgets.
func (p progress) finished() (values map[string]string, forgotten []string) {
	ids := append(slices.DeleteFunc(slices.Clone(p.done), func(id string) bool { return id == p.record.ID }), p.record.ID)
	excess := max(len(ids)-mostDone, 0)
	return map[string]string{RecordKey: "", DoneKey: encode(ids[excess:])}, ids[:excess]
}

func encode[T record | []string](value T) string {
	text, _ := json.Marshal(value) // strings and numbers always encode
	return string(text)
}
