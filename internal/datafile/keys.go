package datafile

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/ensure/ensure/internal/diff"
)

// key is one spelling of a struct field.
type key struct{ spelling, field string }

// keySet holds a struct's keys by their folded spelling.
type keySet map[string]key

func (d *Decoder) keysOf(t reflect.Type) keySet {
	keys, known := d.keys[t]
	if !known {
		keys = keySet{}
		d.keys[t] = keys
		for field := range t.Fields() {
			keys.add(field)
		}
	}
	for alias, field := range d.dialect.Aliases[t] {
		keys[fold(alias)] = key{alias, field}
	}
	return keys
}

// ambiguous replaces the field's name in a key that matches several fields.
const ambiguous = "?"

func hasKey(field reflect.StructField) bool {
	return field.IsExported() && field.Tag.Get("json") != "-" && field.Tag.Get("yaml") != "-"
}

var initialisms = strings.NewReplacer("ARN", "Arn", "CPUs", "Cpus", "PIDs", "Pids", "IPv", "Ipv", "SELinux", "Selinux")

// spelling returns the usual key of a field.
func spelling(field string) string { return diff.LowerCamel(initialisms.Replace(field)) }

func (s keySet) add(field reflect.StructField) {
	if !hasKey(field) {
		return
	}
	added := key{spelling(field.Name), field.Name}
	if _, taken := s[fold(field.Name)]; taken {
		added.field = ambiguous
	}
	s[fold(field.Name)] = added
}

func (s keySet) nearest(unknown string) string {
	var known []string
	for _, folded := range slices.Sorted(maps.Keys(s)) {
		known = append(known, s[folded].spelling)
	}
	return Nearest(unknown, known)
}

// Nearest returns the first known key with the smallest edit distance from unknown.
func Nearest(unknown string, known []string) string {
	const longerThanAnyKey = 64
	unknown = fold(unknown[:min(len(unknown), longerThanAnyKey)])
	best, fewest := "", math.MaxInt
	for _, key := range known {
		edits := editDistance(unknown, fold(key))
		if strings.HasPrefix(fold(key), strings.TrimSuffix(unknown, "s")) {
			edits = min(edits, 2) // env for environment, ports for portMappings
		}
		if edits < fewest {
			best, fewest = key, edits
		}
	}
	return best
}

// editDistance is the Levenshtein distance, by bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j+1]+1, row[j]+1)
		}
	}
	return row[len(b)]
}
