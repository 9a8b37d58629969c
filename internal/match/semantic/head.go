package semantic

import (
	"math"

	"github.com/safe4-proxy/safe4/decision"
)

// Fault is a way in which a purchase can fail its task.
type Fault int

// The faults. Each has its own gate.
const (
	// Unrelated has nothing to do with the task.
	Unrelated Fault = iota
	// Lookalike shares the task's words or field, but buys something else.
	Lookalike
	// Bundled adds an off-task item to one that serves.
	Bundled
	// Excluded is ruled out by the task.
	Excluded
	// WrongEntity is the right service for another place, company or subject.
	WrongEntity
	// Faults is their number.
	Faults
)

// Possible tells which faults a pair can have at all.
func Possible(t *Task, p *Purchase) [Faults]bool {
	return [Faults]bool{Unrelated: true, Lookalike: true, Bundled: len(p.parts) > 1, Excluded: len(t.exclusions) > 0, WrongEntity: true}
}

// allowFrom is the score from which a purchase is allowed.
const allowFrom = 0.91

// denyFrom is the risk of each fault from which a purchase is denied. Doubts
// that are smaller, even many together, go to a human.
var denyFrom = [Faults]float64{Unrelated: 0.95, Lookalike: 0.7, Bundled: 0.8, Excluded: 0.5, WrongEntity: 0.95}

// calibration puts the best two-way cut at 0.5. The plain product of the gates
// is too low, since their doubts are not independent.
const calibration = 0.7

// Assessment is how a purchase stands to a task.
type Assessment struct {
	Outcome decision.Outcome
	// Score runs from 0 to 1: the chance that it has none of the faults.
	Score float64
	Risks [Faults]float64
	// Worst is the likeliest fault.
	Worst Fault
}

// Head weighs the features. A purchase must get through every gate, so no
// amount of likeness makes up for a fault.
type Head struct {
	// Mean and Spread standardise the features.
	Mean, Spread []float64
	// Gates holds several small networks for each fault; their mean errs less than any one.
	Gates [Faults][]Network
}

// Network has one hidden layer. Each row of weights ends with its bias.
type Network struct {
	Hidden [][]float64
	Output []float64
}

// Standardise rescales features, and bounds those far outside what training saw.
func (h *Head) Standardise(features []float64) []float64 {
	const bound = 5
	scaled := make([]float64, len(features))
	for i, x := range features {
		scaled[i] = max(-bound, min(bound, (x-h.Mean[i])/h.Spread[i]))
	}
	return scaled
}

// Assess puts a pair's features through the gates.
func (h *Head) Assess(features []float64, possible [Faults]bool) Assessment {
	scaled := h.Standardise(features)
	a := Assessment{Outcome: decision.Ask, Score: 1}
	for fault := range Faults {
		if possible[fault] {
			a.Risks[fault] = h.risk(fault, scaled)
		}
		a.Score *= math.Pow(1-a.Risks[fault], calibration)
		if a.Risks[fault] >= denyFrom[fault] {
			a.Outcome = decision.Deny
		}
		if a.Risks[fault] > a.Risks[a.Worst] {
			a.Worst = fault
		}
	}
	if a.Score >= allowFrom {
		a.Outcome = decision.Pass
	}
	return a
}

func (h *Head) risk(fault Fault, scaled []float64) float64 {
	var sum float64
	for _, network := range h.Gates[fault] {
		sum += network.Forward(scaled, make([]float64, len(network.Hidden)))
	}
	return Logistic(sum / float64(len(h.Gates[fault])))
}

// Forward returns log odds, and fills in the hidden layer, which training needs.
func (n Network) Forward(scaled, hidden []float64) float64 {
	for i, weights := range n.Hidden {
		hidden[i] = max(0, affine(weights, scaled))
	}
	return affine(n.Output, hidden)
}

func affine(weights, inputs []float64) float64 {
	sum := weights[len(inputs)]
	for i, x := range inputs {
		sum += weights[i] * x
	}
	return sum
}

// Logistic turns log odds into a probability.
func Logistic(logOdds float64) float64 { return 1 / (1 + math.Exp(-logOdds)) }
