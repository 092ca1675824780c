// Package composefile reads Compose files into one tree, as `docker stack deploy` understands them.
//
// It takes the schema and the parsers of sizes and durations from compose-go, but not its loader. The loader prints
// warnings, forgets lines, and expands variables, merges files and splits commands otherwise than the docker command.
//
// Each value remembers its file and its line, and whether anything has read it. So a key that the
// caller has no use for becomes a warning or an error, and is never dropped silently.
package composefile

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"

	"github.com/ensure/ensure/internal/datafile"
	"github.com/ensure/ensure/internal/ptr"
)

// Value is one value of a file. Its methods accept nil, which stands for a key that is absent or null.
// A method that finds another type than it wants records a problem, and returns the zero value.
type Value struct {
	// Key is the value's key in its mapping.
	Key string

	kind     datafile.Kind
	text     string
	bare     bool // a scalar that YAML takes for a number, a boolean or a date
	expanded bool // a scalar that had a variable
	tag      string
	children []*Value

	file  *file
	line  int
	path  string
	layer int // of a list's item: higher for the items that a later file has added
	read  bool
}

// Failf records a problem at the value. The format may wrap a cause with %w, and must not quote what could be a secret.
func (v *Value) Failf(format string, args ...any) {
	v.file.reader.fail(v.path, v.place(), fmt.Errorf(format, args...))
}

// Warnf records a warning at the value.
func (v *Value) Warnf(format string, args ...any) {
	if v != nil {
		v.file.reader.warn(v.path + ": " + v.place() + ": " + fmt.Sprintf(format, args...))
	}
}

func (v *Value) place() string { return v.file.name + ":" + strconv.Itoa(v.line) }

// IsMapping reports whether the value has keys, as in the long form of a port or a volume.
func (v *Value) IsMapping() bool { return v.is(datafile.Mapping) }

// IsList reports whether the value has items.
func (v *Value) IsList() bool { return v.is(datafile.List) }

// IsNull reports whether an entry of a mapping has no value.
func (v *Value) IsNull() bool { return v == nil || v.kind == datafile.Null }

func (v *Value) is(kind datafile.Kind) bool { return v != nil && v.kind == kind }

func (v *Value) expect(kind datafile.Kind) bool {
	if !v.IsNull() && v.kind != kind {
		v.Failf("expected %s, found %s", kind, v.kind)
		v.Ignore()
	}
	return v.is(kind)
}

// Get returns the value under a path of keys, or nil if a key is absent or null.
func (v *Value) Get(keys ...string) *Value {
	for _, key := range keys {
		if !v.expect(datafile.Mapping) {
			return nil
		}
		if v = v.child(key); v != nil {
			v.read = true
		}
	}
	if v.IsNull() {
		return nil
	}
	return v
}

// Near returns the deepest value that exists on a path of keys, for the place of a problem.
func (v *Value) Near(keys ...string) *Value {
	for _, key := range keys {
		next := v.child(key)
		if next == nil {
			break
		}
		v = next
	}
	return v
}

func (v *Value) child(key string) *Value {
	for i := 0; v.IsMapping() && i < len(v.children); i++ {
		if v.children[i].Key == key {
			return v.children[i]
		}
	}
	return nil
}

// Ignore counts the value as read, with all that is below it.
func (v *Value) Ignore() {
	if v != nil {
		v.read = true
		for _, child := range v.children {
			child.Ignore()
		}
	}
}

// Entries returns the entries of a mapping whose keys are names, null entries included.
func (v *Value) Entries() (entries []*Value) {
	if v.expect(datafile.Mapping) {
		for _, entry := range v.children {
			if entry.read = true; entry.tag != resetTag {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// Items returns the items of a list.
func (v *Value) Items() (items []*Value) {
	if v.expect(datafile.List) {
		for _, item := range v.children {
			if item.read = true; item.IsNull() {
				item.Failf("the item is empty")
			} else {
				items = append(items, item)
			}
		}
	}
	return items
}

// Text returns a scalar as it was typed.
func (v *Value) Text() string {
	if !v.expect(datafile.Scalar) {
		return ""
	}
	return v.text
}

// Texts returns a list of scalars, or a single scalar as a list.
func (v *Value) Texts() (texts []string) {
	if v.is(datafile.Scalar) {
		return []string{v.text}
	}
	for _, item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Setting returns a value of a map, such as a variable or a label. The docker command lets YAML read
// it and prints it again, so 1.10 becomes 1.1.
func (v *Value) Setting() string {
	text := v.Text()
	if v.IsNull() || !v.bare {
		return text
	}
	respelled := fmt.Sprint(v.resolved())
	if respelled != text {
		v.Warnf("YAML does not read the value as text, so it is sent in another spelling, as 1.10 becomes 1.1; put it in quotes")
	}
	return respelled
}

func (v *Value) resolved() (value any) {
	_ = (&yaml.Node{Kind: yaml.ScalarNode, Value: v.text}).Decode(&value) // a scalar always decodes
	return value
}

// Settings returns a mapping, or a list of "key=value". It is nil if there are no entries.
func (v *Value) Settings() (settings map[string]string) {
	v.toMapping("=")
	for _, entry := range v.Entries() {
		if settings == nil {
			settings = map[string]string{}
		}
		settings[entry.Key] = entry.Setting()
	}
	return settings
}

// parse returns nil for an absent value, and for a value that is not what the description says.
func parse[T any](v *Value, description string, convert func(text string) (T, error)) *T {
	if !v.expect(datafile.Scalar) {
		return nil
	}
	value, err := convert(v.text)
	if err != nil {
		v.Failf("%.40q is not %s", v.text, description)
		return nil
	}
	return &value
}

// Bool also takes the spellings of YAML 1.1, such as yes.
func (v *Value) Bool() *bool {
	return parse(v, "true or false", func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "y", "yes", "on":
			return true, nil
		case "false", "n", "no", "off":
			return false, nil
		default:
			return false, strconv.ErrSyntax
		}
	})
}

// IsTrue is Bool with false for an absent value.
func (v *Value) IsTrue() bool { return ptr.Value(v.Bool()) }

// Int64 reads a whole number. A leading zero means octal only without quotes, as for the docker command.
func (v *Value) Int64() *int64 { return wholeNumber[int64](v, 64) }

// Int is Int64 for a number of 32 bits.
func (v *Value) Int() *int { return wholeNumber[int](v, 32) }

func wholeNumber[T int | int64](v *Value, bits int) *T {
	return parse(v, "a whole number in range", func(text string) (T, error) {
		if v.bare {
			text = fmt.Sprint(v.resolved())
		}
		number, err := strconv.ParseInt(text, 10, bits)
		if err != nil {
			number, err = strconv.ParseInt(text, 0, bits)
		}
		return T(number), err
	})
}

// Mode reads a file's permissions. The docker command takes them for a decimal number unless they have a leading
// zero and no quotes or variables. It refuses text in quotes, which the specification reads as octal.
func (v *Value) Mode() *int {
	if v.is(datafile.Scalar) && !v.bare && !v.expanded {
		return parse(v, "a mode in octal", func(text string) (int, error) {
			mode, err := strconv.ParseInt(strings.TrimPrefix(text, "0o"), 8, 32)
			return int(mode), err
		})
	}
	mode := v.Int()
	if mode != nil && *mode > 0o7 && strconv.Itoa(*mode) == strings.TrimLeft(v.text, "0") && !strings.ContainsAny(v.text, "89") {
		v.Warnf("is read as a decimal number, so the mode is %#o; for octal, write a leading zero and no variable", *mode)
	}
	return mode
}

// Float reads a number.
func (v *Value) Float() *float64 {
	return parse(v, "a number", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

// Duration reads a time with its unit.
func (v *Value) Duration() *time.Duration {
	return parse(v, "a duration with a unit, such as 30s", func(text string) (time.Duration, error) {
		var duration types.Duration
		err := duration.DecodeMapstructure(text)
		return time.Duration(duration), err
	})
}

// Bytes reads a size, whose units are powers of 1024.
func (v *Value) Bytes() *int64 {
	return parse(v, "a size, such as 512M", func(text string) (int64, error) {
		var size types.UnitBytes
		err := size.DecodeMapstructure(text)
		return int64(size), err
	})
}
