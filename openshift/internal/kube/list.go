package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure/internal/retry"
)

// Query selects objects of a collection.
type Query struct {
	Target
	// Fields and Labels are selectors. Each may be empty.
	Fields, Labels string
	// PageSize is how many objects one response holds. Zero means all of them.
	PageSize int
}

func (s *Session) query(q Query) *rest.Request {
	request := s.request(http.MethodGet, q.Target)
	if q.Fields != "" {
		request.Param("fieldSelector", q.Fields)
	}
	if q.Labels != "" {
		request.Param("labelSelector", q.Labels)
	}
	return request
}

// Decode turns the server's JSON into one of the API's types.
func Decode[T any](raw json.RawMessage) (*T, error) {
	object := new(T)
	return object, utiljson.Unmarshal(raw, object)
}

// List returns the selected objects as they were at one moment, and the resource version of that moment.
// If the server forgets the moment before the last page, the error is worth a retry, which starts over.
func List[T any](ctx context.Context, s *Session, q Query, parse func(json.RawMessage) (T, error)) (items []T, version string, _ error) {
	for token := ""; ; {
		page, meta, err := s.page(ctx, q, token)
		if Status(err).Code == http.StatusGone {
			return nil, "", retry.Because(retry.ReadFailed, err)
		}
		for i := 0; err == nil && i < len(page); i++ {
			var item T
			item, err = parse(page[i])
			items = append(items, item)
		}
		if err := s.readError(q.Target, err); err != nil {
			return nil, "", err
		}
		if token = meta.Continue; token == "" {
			return items, meta.ResourceVersion, nil
		}
	}
}

func (s *Session) page(ctx context.Context, q Query, token string) (items []json.RawMessage, meta metav1.ListMeta, _ error) {
	request := s.query(q)
	if q.PageSize > 0 {
		request.Param("limit", strconv.Itoa(q.PageSize))
	}
	if token != "" {
		request.Param("continue", token)
	}
	list, err := s.send(ctx, request, nil)
	if err != nil {
		return nil, meta, err
	}
	if json.Unmarshal(list["metadata"], &meta) != nil || meta.ResourceVersion == "" || json.Unmarshal(list["items"], &items) != nil {
		return nil, meta, errEmptyResponse
	}
	return items, meta, nil
}
