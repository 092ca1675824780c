package waitfor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/buger/jsonparser"
)

var (
	unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")
	dropEscapes   = strings.NewReplacer("~1", "", "~0", "")
)

func isJSONPointer(text string) bool {
	return text == "" || text[0] == '/' && !strings.Contains(dropEscapes.Replace(text), "~")
}

func describePointer(pointer string) string { return cmp.Or(pointer, "its root") }

// checkJSON returns an error for the first entry of c.JSON that a body does not have.
func (c HTTP) checkJSON(body []byte) error {
	var document bytes.Buffer
	if json.Compact(&document, bytes.TrimPrefix(body, []byte("\ufeff"))) != nil {
		return c.mismatch(errors.New("the body is not JSON"), body) // the parser's error would quote the body
	}
	for _, pointer := range slices.Sorted(maps.Keys(c.JSON)) {
		switch text, err := findJSON(document.Bytes(), pointer); {
		case errors.Is(err, jsonparser.KeyPathNotFoundError):
			return c.mismatch(fmt.Errorf("the JSON has no %s", pointer), body)
		case err != nil:
			return c.mismatch(fmt.Errorf("the JSON cannot be read up to %s: %w", describePointer(pointer), err), body)
		case text != c.JSON[pointer]:
			return c.mismatch(fmt.Errorf("the JSON has another value at %s", describePointer(pointer)), []byte(text))
		}
	}
	return nil
}

// findJSON returns the value at a JSON Pointer in a valid document: a string's content, or any other value as
// it is written. json.Unmarshal would add 150 KB to every program that waits for HTTP.
func findJSON(document []byte, pointer string) (string, error) {
	value, kind, _, err := jsonparser.Get(document)
	for _, token := range strings.Split(pointer, "/")[1:] {
		if err == nil {
			value, kind, err = jsonMember(value, kind, unescapeToken.Replace(token))
		}
	}
	if err == nil && kind == jsonparser.String {
		return jsonparser.ParseString(value)
	}
	return string(value), err
}

// jsonMember returns the value of an object's key or of an array's index. If a key is repeated, its last value
// counts, as in package json.
func jsonMember(parent []byte, parentKind jsonparser.ValueType, name string) (member []byte, kind jsonparser.ValueType, err error) {
	switch parentKind {
	case jsonparser.Object:
		err = jsonparser.ObjectEach(parent, func(key, value []byte, valueKind jsonparser.ValueType, _ int) error {
			if string(key) == name {
				member, kind = value, valueKind
			}
			return nil
		})
	case jsonparser.Array:
		index := 0
		_, err = jsonparser.ArrayEach(parent, func(value []byte, valueKind jsonparser.ValueType, _ int, _ error) {
			if strconv.Itoa(index) == name {
				member, kind = value, valueKind
			}
			index++
		})
	}
	if err == nil && kind == jsonparser.NotExist {
		err = jsonparser.KeyPathNotFoundError
	}
	return member, kind, err
}
