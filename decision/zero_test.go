package decision_test

import (
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/decision"
)

// A limit of zero allows nothing, and one that is left out allows everything.
func TestLimitsOfZeroSurviveStorage(t *testing.T) {
	zero := new(decision.Money)
	type stored struct {
		Policy decision.Policy
		Left   decision.Remaining
	}
	want := stored{decision.Policy{
		Deployment: decision.Caps{PerPayment: zero, Daily: zero},
		Limits:     decision.AgentLimits{ApproveAbove: zero},
		Task:       &decision.Task{Budget: zero},
	}, decision.Remaining{Task: zero}}
	text, err := json.Marshal(want)
	var got stored
	if err != nil || json.Unmarshal(text, &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s: %v", text, err)
	}
}
