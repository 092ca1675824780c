package contract

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
)

// fault is one way for a request to go wrong.
type fault struct {
	name   string
	acts   bool // the server gets the request
	lasts  bool // every later request goes the same way
	stalls bool
	outage bool // the server goes away, and comes back

	before func(exchange) // if set, runs before the server gets this request or any later one
	answer func(exchange)
}

func everyFault() []fault {
	return []fault{
		{name: "dropped", answer: exchange.drop},
		{name: "dropped after acting", acts: true, answer: exchange.drop},
		{name: "429", answer: refuse(http.StatusTooManyRequests)},
		{name: "403", answer: refuse(http.StatusForbidden)},
		{name: "500", answer: refuse(http.StatusInternalServerError)},
		{name: "500 after acting", acts: true, answer: refuse(http.StatusInternalServerError)},
		{name: "truncated", acts: true, answer: func(x exchange) { x.half(); x.drop() }},
		{name: "half a document", acts: true, answer: func(x exchange) { x.instead(x.reply.Body.Bytes()[:x.reply.Body.Len()/2]) }},
		{name: "an empty document", acts: true, answer: func(x exchange) { x.instead([]byte("{}")) }},
		{name: "junk", answer: exchange.junk},
		{name: "junk after acting", acts: true, answer: exchange.junk},
		{name: "stalled", stalls: true, answer: exchange.stall},
		{name: "stalled in the body", acts: true, stalls: true, answer: func(x exchange) { x.half(); x.stall() }},
		{name: "cancelled", answer: exchange.interrupt},
		{name: "cancelled after acting", acts: true, answer: exchange.interrupt},

		{name: "dropped after acting, for good", acts: true, lasts: true, answer: exchange.drop},
		{name: "429 for good", lasts: true, answer: refuse(http.StatusTooManyRequests)},
		{name: "500 for good", lasts: true, answer: refuse(http.StatusInternalServerError)},
	}
}

// exchange is a request that awaits its answer.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	sent    []byte
	reply   *httptest.ResponseRecorder // nil unless the server has acted
	stream  http.Handler               // the server, if the request is a Kubernetes watch
	cancel  func()
	proxy   *Proxy
	server  *server
}

func (x exchange) pass() {
	if x.stream != nil {
		x.stream.ServeHTTP(x.ResponseWriter, x.request)
	} else {
		x.instead(x.reply.Body.Bytes())
	}
}

// instead sends the server's reply with another body.
func (x exchange) instead(body []byte) {
	x.head(len(body))
	_, _ = x.Write(body)
}

// half sends the first half of the server's reply. Even an empty one is a byte short.
func (x exchange) half() {
	if x.request.Method == http.MethodHead || x.reply.Code == http.StatusNoContent {
		return // its head would be all of it
	}
	x.head(max(x.reply.Body.Len(), 1))
	_, _ = x.Write(x.reply.Body.Bytes()[:x.reply.Body.Len()/2])
	_ = http.NewResponseController(x.ResponseWriter).Flush()
}

func (x exchange) head(length int) {
	maps.Copy(x.Header(), x.reply.Header())
	x.Header().Set("Content-Length", strconv.Itoa(length))
	x.WriteHeader(x.reply.Code)
}

func (exchange) drop() { panic(http.ErrAbortHandler) }

func (x exchange) stall() {
	<-x.request.Context().Done()
	x.drop()
}

func (x exchange) interrupt() {
	x.cancel()
	x.stall()
}

// junk is the success of something that is not the server, such as a gateway's login page.
func (x exchange) junk() {
	x.Header().Set("Content-Type", "text/html")
	_, _ = io.WriteString(x, "<html>Please log in.</html>")
}

// refuse quotes the request in a failure of its own, as a careless gateway does.
func refuse(status int) func(exchange) {
	return func(x exchange) {
		message := http.StatusText(status)
		if status >= http.StatusInternalServerError {
			message += ": " + string(x.sent)
		}
		x.Header().Set("Content-Type", "application/json")
		x.WriteHeader(status)
		_ = json.NewEncoder(x).Encode(map[string]string{"message": message})
	}
}
