package main

import (
	"math"
	"math/rand/v2"

	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

const (
	hiddenUnits = 8
	fitSteps    = 3000
	batchSize   = 64
	startRate   = 0.02
	weightDecay = 0.0015
)

// fitHead trains each gate to tell its own fault from the purchases that serve.
func fitHead(examples []example, networks int, random *rand.Rand) semantic.Head {
	size := len(examples[0].features)
	head := semantic.Head{Mean: make([]float64, size), Spread: make([]float64, size)}
	for i := range size {
		var squares float64
		for _, e := range examples {
			head.Mean[i] += e.features[i] / float64(len(examples))
			squares += e.features[i] * e.features[i] / float64(len(examples))
		}
		head.Spread[i] = math.Sqrt(max(squares-head.Mean[i]*head.Mean[i], 1e-9))
	}
	for fault := range semantic.Faults {
		var own []example
		for _, e := range examples {
			if e.possible[fault] && (e.fault == fault || e.fault == serves) {
				e.features = head.Standardise(e.features)
				own = append(own, e)
			}
		}
		for range networks {
			head.Gates[fault] = append(head.Gates[fault], fitNetwork(own, random))
		}
	}
	return head
}

// newNetwork lays a network over one slice of numbers.
func newNetwork(inputs int) (semantic.Network, []float64) {
	numbers := make([]float64, hiddenUnits*(inputs+1)+hiddenUnits+1)
	n := semantic.Network{Output: numbers[hiddenUnits*(inputs+1):]}
	for unit := range hiddenUnits {
		n.Hidden = append(n.Hidden, numbers[unit*(inputs+1):][:inputs+1])
	}
	return n, numbers
}

// fitNetwork minimises the weighted log loss with Adam.
func fitNetwork(examples []example, random *rand.Rand) semantic.Network {
	inputs := len(examples[0].features)
	network, weights := newNetwork(inputs)
	gradient, slopes := newNetwork(inputs)
	for i := range weights {
		weights[i] = random.NormFloat64() / math.Sqrt(float64(inputs))
	}
	momentum, energy, hidden := make([]float64, len(weights)), make([]float64, len(weights)), make([]float64, hiddenUnits)
	for step := range fitSteps {
		clear(slopes)
		for range batchSize {
			e := pick(random, examples)
			miss := semantic.Logistic(network.Forward(e.features, hidden))
			if e.fault != serves {
				miss--
			}
			miss *= e.weight / batchSize
			addInputs(gradient.Output, hidden, miss)
			for unit, active := range hidden {
				if active > 0 {
					addInputs(gradient.Hidden[unit], e.features, miss*network.Output[unit])
				}
			}
		}
		rate, warmth := startRate*(1-float64(step)/fitSteps), 1-math.Pow(0.99, float64(step+1))
		for i, slope := range slopes {
			slope += weightDecay * weights[i]
			momentum[i] += 0.1 * (slope - momentum[i])
			energy[i] += 0.01 * (slope*slope - energy[i])
			weights[i] -= rate * momentum[i] / (math.Sqrt(energy[i]/warmth) + 1e-8)
		}
	}
	return network
}

// addInputs adds a multiple of the inputs, and of the bias's constant one, to a row.
func addInputs(row, inputs []float64, times float64) {
	for i, x := range inputs {
		row[i] += times * x
	}
	row[len(inputs)] += times
}
