package ecs_test

import (
	"errors"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
)

// rivals write with the bare SDK, as other tools do. The sweep leaves each out where it changes nothing.
func (w world) rivals() map[string]contract.Rival {
	ctx := w.Context()
	return map[string]contract.Rival{
		"autoscaler": {Write: func() {
			w.ifPresent(w.client.UpdateService(ctx, &awsecs.UpdateServiceInput{Service: new("web"), DesiredCount: new(int32(7))}))
		}},
		"service deletion": {Fair: []error{ensure.ErrRolloutFailed}, Write: func() {
			w.ifPresent(w.client.DeleteService(ctx, &awsecs.DeleteServiceInput{Service: new("web"), Force: new(true)}))
		}},
		"cluster settings": {Write: func() {
			w.ifPresent(w.client.UpdateCluster(ctx, &awsecs.UpdateClusterInput{Cluster: new("prod"), Settings: insights("enhanced")}))
		}},
		"cluster deletion": {Write: func() {
			w.ifPresent(w.client.DeleteCluster(ctx, &awsecs.DeleteClusterInput{Cluster: new("prod")}))
		}},
		"deregistration": {Write: func() {
			w.ifPresent(w.client.DeregisterTaskDefinition(ctx, &awsecs.DeregisterTaskDefinitionInput{TaskDefinition: new("web:2")}))
		}},
		"tagger": {Write: func() {
			w.ifPresent(w.client.TagResource(ctx, &awsecs.TagResourceInput{
				ResourceArn: new("arn:aws:ecs:us-east-1:123456789012:service/default/web"), Tags: []types.Tag{{Key: new("cost"), Value: new("c")}},
			}))
		}},
	}
}

// ifPresent allows a rival's write to fail only because its object is not there.
func (w world) ifPresent(_ any, err error) {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		assert.Regexp(w, "NotFound|NotActive|does not exist|being deleted", refusal.Error())
		return
	}
	assert.NoError(w, err)
}

// registering allows for a call and its twin each registering a revision.
func registering(s contract.Scenario) contract.Scenario {
	return s.Exempt(contract.Twin, contract.SerialState, "RegisterTaskDefinition has no condition and no client token")
}
