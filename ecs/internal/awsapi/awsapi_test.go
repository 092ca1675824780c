package awsapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/converge"
	reasons "github.com/ensure/ensure/internal/retry"
)

// failure answers each request with an error of STS, which speaks XML where ECS speaks JSON.
type failure struct {
	status   int
	code     string
	requests int
}

func (f *failure) Do(*http.Request) (*http.Response, error) {
	f.requests++
	response := httptest.NewRecorder()
	response.WriteHeader(f.status)
	_, _ = fmt.Fprintf(response, "<ErrorResponse><Error><Code>%s</Code><Message>about hunter2</Message></Error></ErrorResponse>", f.code)
	return response.Result(), nil
}

func (f *failure) client() *sts.Client {
	return sts.New(sts.Options{
		Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1"), Credentials: aws.AnonymousCredentials{}, HTTPClient: f,
		Retryer: retry.AddWithMaxBackoffDelay(retry.NewStandard(), 1),
	})
}

func TestFailuresOfAnotherServiceAreClassified(t *testing.T) {
	for _, c := range []struct {
		failure
		read, write reasons.Reason
		unclear     bool
	}{
		{failure{status: 500, code: "InternalFailure"}, reasons.ClientGaveUp, reasons.WriteFailed, true},
		{failure{status: 400, code: "Throttling"}, reasons.ReadThrottled, reasons.WriteThrottled, false},
		{failure{status: 403, code: "AccessDenied"}, reasons.Denied, reasons.Never, false},
		{failure{status: 400, code: "ItsOwnReason"}, reasons.Never, reasons.Conflict, false},
	} {
		t.Run(c.code, func(t *testing.T) {
			classify := func(err error) converge.Outcome { return converge.Retry(reasons.Conflict, err) }
			_, outcome := awsapi.Write(t.Context(), c.client().GetSessionToken, nil, classify, "hunter2")
			require.ErrorContains(t, outcome.Err, c.code)
			assert.Equal(t, c.write, outcome.Retry)
			assert.Equal(t, c.unclear, outcome.Unclear)
			assert.Equal(t, 1, c.requests, "the SDK must not repeat a write")
			if !awsapi.Denied(outcome.Err) {
				require.ErrorContains(t, outcome.Err, "about (sensitive)")
			}

			_, err := awsapi.Read(t.Context(), c.client().GetCallerIdentity, nil)
			require.ErrorContains(t, err, c.code)
			assert.Equal(t, c.read, reasons.ReasonOf(err))
		})
	}
}

func TestHideSecrets(t *testing.T) {
	secrets := []string{"s3cr3t-token-value", "postgres://db.internal/container", "wait...more"}
	for message, want := range map[string]string{
		"cannot parse s3cr3t-token-value":    "cannot parse (sensitive)",
		"cannot parse s3cr3t-tok":            "cannot parse (sensitive)",
		"cannot parse s3cr3t-tok... (cut)":   "cannot parse (sensitive)... (cut)",
		"cannot say wait...more now":         "cannot say (sensitive) now",
		"cannot reach db.internal today":     "cannot reach (sensitive) today",
		"Essential container in task exited": "Essential container in task exited",
	} {
		assert.Equal(t, want, awsapi.HideSecrets(message, secrets))
	}
}
