package ecs_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecs/document"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/specfile"
)

func TestABlockThatIsOffIsWrittenWithItsSwitch(t *testing.T) {
	want := ecs.DeploySpec{Service: ecs.ServiceSpec{
		DeploymentConfiguration: &types.DeploymentConfiguration{
			Alarms:                   &types.DeploymentAlarms{AlarmNames: []string{}},
			DeploymentCircuitBreaker: &types.DeploymentCircuitBreaker{},
			EarlySuccessCriteria:     &types.DeploymentEarlySuccessCriteria{},
		},
		ServiceConnectConfiguration: &types.ServiceConnectConfiguration{},
	}}
	text, err := specfile.Marshal(want)
	require.NoError(t, err)
	assert.YAMLEq(t, `service:
  deploymentConfiguration:
    alarms:
      alarmNames: []
      enable: false
    deploymentCircuitBreaker:
      enable: false
    earlySuccessCriteria:
      enable: false
  serviceConnectConfiguration:
    enabled: false
`, string(text))
	got, err := specfile.Parse[ecs.DeploySpec](text)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func specWithHookDetails(details document.Interface) ecs.ServiceSpec {
	return ecs.ServiceSpec{DeploymentConfiguration: &types.DeploymentConfiguration{
		LifecycleHooks: []types.DeploymentLifecycleHook{{HookDetails: details}},
	}}
}

func hookDetailsAsJSON(t *testing.T, spec ecs.ServiceSpec) string {
	encoded, err := spec.DeploymentConfiguration.LifecycleHooks[0].HookDetails.MarshalSmithyDocument()
	require.NoError(t, err)
	return string(encoded)
}

func TestHookDetailsAreWrittenAsBlockYAML(t *testing.T) {
	const (
		asJSON = `{"<<":{},"checks":[{"path":"/health","retries":0},[]],"huge":18446744073709551615,"id":9007199254740993,"none":null,` +
			`"numbers":[-1,0.5,1e+21],"on":false,"script":"one\ntwo\n","texts":["1","1.10","true","null","","😀"]}`
		asYAML = `deploymentConfiguration:
  lifecycleHooks:
    - hookDetails:
        "<<": {}
        checks:
          - path: /health
            retries: 0
          - []
        huge: 18446744073709551615
        id: 9007199254740993
        none: null
        numbers: [-1, 0.5, 1e+21]
        "on": false
        script: |
          one
          two
        texts: ["1", "1.10", "true", "null", "", "\U0001F600"]
`
	)
	lazy := document.NewLazyDocument(map[string]any{
		"<<": map[string]any{}, "checks": []any{map[string]any{"path": "/health", "retries": 0}, []any{}},
		"huge": uint64(1<<64 - 1), "id": int64(1<<53 + 1), "none": nil, "numbers": []float64{-1, 0.5, 1e21}, "on": false,
		"script": "one\ntwo\n", "texts": []string{"1", "1.10", "true", "null", "", "😀"},
	})
	withECS(t, func(t *testing.T, f *fixture) {
		f.answer("DescribeServices", `{"services": [{"deploymentConfiguration": {"lifecycleHooks": [{"hookDetails": `+asJSON+`}]}}]}`)
		described := f.describe().DeploymentConfiguration.LifecycleHooks[0].HookDetails

		for _, details := range []document.Interface{lazy, described} {
			text, err := specfile.Marshal(specWithHookDetails(details))
			require.NoError(t, err)
			assert.Equal(t, asYAML, string(text)) //nolint:testifylint // the layout is what is tested
			got, err := specfile.Parse[ecs.ServiceSpec](text)
			require.NoError(t, err)
			assert.Equal(t, asJSON, hookDetailsAsJSON(t, got)) //nolint:testifylint // JSONEq would round the long numbers
		}
	})
}

func TestAVariableInHookDetailsIsAString(t *testing.T) {
	for _, value := range []string{"1", "null", "[1]"} {
		got, err := specfile.ParseWith[ecs.ServiceSpec](
			[]byte(`deploymentConfiguration: {lifecycleHooks: [{hookDetails: ["${V}", !!int "${V}"]}]}`),
			&specfile.Options{Variables: func(string) (string, bool) { return value, true }})
		require.NoError(t, err)
		assert.JSONEq(t, `["`+value+`", "`+value+`"]`, hookDetailsAsJSON(t, got))
	}
}
