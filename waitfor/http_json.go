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
	var document json.RawMessage
	if json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &document) != nil {
		return c.mismatch(errors.New("the body is not JSON"), body) // the parser's error would quote the body
	}
	for _, pointer := range slices.Sorted(maps.Keys(c.JSON)) {
		value := findJSON(document, pointer)
		if value == nil {
			return c.mismatch(fmt.Errorf("the JSON has no %s", pointer), body)
		}
		if text := jsonText(value); text != c.JSON[pointer] {
			return c.mismatch(fmt.Errorf("the JSON has another value at %s", describePointer(pointer)), []byte(text))
		}
	}
	return nil
}

// findJSON returns the value at a JSON Pointer, or nil.
func findJSON(value json.RawMessage, pointer string) json.RawMessage {
	for _, token := range strings.Split(pointer, "/")[1:] {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		index, err := strconv.Atoi(token)
		switch {
		case json.Unmarshal(value, &object) == nil:
			value = object[unescapeToken.Replace(token)]
		case err == nil && index >= 0 && strconv.Itoa(index) == token && json.Unmarshal(value, &array) == nil && index < len(array):
			value = array[index]
		default:
			return nil
		}
	}
	return value
}

// jsonText returns a string's content, and any other value as it was written but without white space.
func jsonText(value json.RawMessage) string {
	var text string
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // the value has been parsed
	return compact.String()
}
