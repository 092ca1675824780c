package ecstest

import (
	"bytes"
	"encoding/json"
	"slices"
)

// object is a JSON object. Its getters return zero for a member that is absent or of another type,
// and every method accepts nil.
type object map[string]any

func decode(data []byte) (object, bool) {
	var raw map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&raw) != nil {
		return nil, false
	}
	return object(raw).clone(), true
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // only JSON's own types are ever stored
	return data
}

func (o object) clone() object {
	copied := make(object, len(o))
	for key, value := range o {
		copied[key] = cloneValue(value)
	}
	return copied
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return object(value).clone()
	case object:
		return value.clone()
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = cloneValue(item)
		}
		return items
	default:
		return value
	}
}

func (o object) has(key string) bool { return o[key] != nil }

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

func (o object) flag(key string) bool {
	flag, _ := o[key].(bool)
	return flag
}

func (o object) number(key string) int {
	if decoded, ok := o[key].(json.Number); ok {
		number, _ := decoded.Int64()
		return int(number)
	}
	number, _ := o[key].(int)
	return number
}

func (o object) float(key string) float64 {
	if decoded, ok := o[key].(json.Number); ok {
		number, _ := decoded.Float64()
		return number
	}
	return float64(o.number(key))
}

func (o object) child(key string) object {
	child, _ := o[key].(object)
	return child
}

func (o object) list(key string) []any {
	list, _ := o[key].([]any)
	return list
}

func (o object) children(key string) []object { return itemsOf[object](o.list(key)) }

func (o object) texts(key string) []string { return itemsOf[string](o.list(key)) }

func itemsOf[T any](list []any) []T {
	var items []T
	for _, item := range list {
		if item, ok := item.(T); ok {
			items = append(items, item)
		}
	}
	return items
}

// fill sets each member of defaults that o lacks.
func (o object) fill(defaults object) {
	for key, value := range defaults {
		if o != nil && !o.has(key) {
			o[key] = cloneValue(value)
		}
	}
}

// fillLists gives o an empty list for each key that it lacks.
func (o object) fillLists(keys ...string) {
	for _, key := range keys {
		o.fill(object{key: []any{}})
	}
}

// reorder puts lists in an order of the server's own: descending, to surprise sorted input too.
func (o object) reorder(keys ...string) {
	for _, key := range keys {
		type entry struct {
			item any
			text []byte
		}
		list := o.list(key)
		entries := make([]entry, len(list))
		for i, item := range list {
			entries[i] = entry{item, encode(item)}
		}
		slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(b.text, a.text) })
		for i, entry := range entries {
			list[i] = entry.item
		}
	}
}

// pick returns a copy of those members that are present.
func (o object) pick(keys ...string) object {
	picked := object{}
	for _, key := range keys {
		if o.has(key) {
			picked[key] = cloneValue(o[key])
		}
	}
	return picked
}

// without returns a copy that lacks the members.
func (o object) without(keys ...string) object {
	rest := o.clone()
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}
