package datafile

import (
	"encoding"
	"io/fs"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ensure/ensure"
)

// isScalar reports whether a type is written as a single value.
func isScalar(t reflect.Type) bool {
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return true
	case kind == reflect.Slice:
		return t.Elem().Kind() == reflect.Uint8
	default:
		return kind == reflect.String || kind >= reflect.Bool && kind <= reflect.Float64
	}
}

func (d *Decoder) decodeScalar(n *Node, v reflect.Value, path string) {
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		d.decodeText(n, target, path)
	case *time.Duration:
		var err error
		if *target, err = time.ParseDuration(n.Text); err != nil {
			d.badValue(n, path, "%.40q", "is not a duration with a unit, such as 30s or 1h30m")
		}
	case *fs.FileMode:
		// Without the zero, 440 could be meant as octal or as decimal.
		mode, err := strconv.ParseUint(strings.Replace(n.Text, "0o", "0", 1), 8, 12)
		if *target = fs.FileMode(mode); err != nil || !strings.HasPrefix(n.Text, "0") {
			d.badValue(n, path, "%.40q", "is not a mode in octal with a leading zero, such as 0440")
		}
	default:
		d.decodeByKind(n, v, path)
	}
}

func (d *Decoder) decodeText(n *Node, target encoding.TextUnmarshaler, path string) (ok bool) {
	// Reflection cannot tell a type's own method from one that is promoted from a nil field.
	defer func() {
		if recover() != nil {
			d.addProblem(n, path, "UnmarshalText of %T panics, as when it comes from an embedded pointer; use a field that is not embedded", target)
		}
	}()
	err := target.UnmarshalText([]byte(n.Text))
	if err != nil && n.Template != "" { // the error may quote the variable's value
		d.badValue(n, path, "%.40q", "is not a valid "+reflect.TypeOf(target).Elem().String())
	} else if err != nil {
		d.addProblem(n, path, "%.200s", strings.TrimPrefix(err.Error(), ensure.ErrInvalid.Error()+": "))
	}
	return err == nil
}

func (d *Decoder) decodeByKind(n *Node, v reflect.Value, path string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(n.Text)
	case reflect.Slice:
		v.SetBytes([]byte(n.Text))
	case reflect.Bool:
		value, ok := n.Bool()
		if !ok {
			d.badValue(n, path, "%.40q", "is not true or false")
		}
		v.SetBool(value)
	default:
		d.decodeNumber(n, v, path)
	}
}

var (
	decimal     = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	leadingZero = regexp.MustCompile(`^[+-]?0\d`)
)

func (d *Decoder) decodeNumber(n *Node, v reflect.Value, path string) {
	value, _ := strconv.ParseFloat(n.Text, 64) // infinite if it is out of range
	switch {
	case !decimal.MatchString(n.Text):
		d.badValue(n, path, "%.40q", "is not a number")
	case leadingZero.MatchString(n.Text):
		d.badValue(n, path, "%.40s", "could be meant as octal; write it in decimal, with no leading zero")
	case !fits(value, v):
		d.badValue(n, path, "%.40s", "is out of range")
	case v.CanFloat():
		v.SetFloat(value)
	case value != math.Trunc(value):
		d.badValue(n, path, "%.40s", "is not a whole number")
	case v.CanInt():
		v.SetInt(int64(value))
	default:
		v.SetUint(uint64(value))
	}
}

// fits reports whether v can hold value. An int or uint is limited to 32 bits, so that a file means the
// same on every machine.
func fits(value float64, v reflect.Value) bool {
	const exact = 1 << 53 // from here on, a float64 has lost digits
	switch {
	case v.CanFloat():
		return !math.IsInf(value, 0) && !v.OverflowFloat(value)
	case math.Abs(value) >= exact:
		return false
	case v.Kind() == reflect.Int:
		return value >= math.MinInt32 && value <= math.MaxInt32
	case v.CanInt():
		return !v.OverflowInt(int64(value))
	default:
		return value >= 0 && !v.OverflowUint(uint64(value)) && (v.Kind() != reflect.Uint || value <= math.MaxUint32)
	}
}
