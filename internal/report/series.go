package report

import (
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/decision"
)

// Steps cuts time into equal parts, each a whole number of seconds.
type Steps struct {
	Start time.Time
	Step  time.Duration
	Count int
}

// At is the start of a step.
func (s Steps) At(step int) time.Time { return s.Start.Add(time.Duration(step) * s.Step) }

// Spender is an agent under one task or, if Task is empty, under all the others.
type Spender struct{ Agent, Task string }

// Series returns the dollars spent in each step, for a chart: by each agent,
// with the given tasks apart.
func (r *Reader) Series(tasks []string, steps Steps) (map[Spender][]float64, error) {
	series, start, step := map[Spender][]float64{}, steps.Start.Unix(), int64(steps.Step/time.Second)
	tasks = append([]string{""}, tasks...)
	places := map[string]int{}
	for place, task := range slices.Backward(tasks) {
		places[task] = place
	}
	var taskPlace [blockEntries]int
	var dollars []float64
	// lines holds the line that was last used for each agent's code, and then for each given task.
	lines := make([]struct {
		agent uint16
		steps []float64
	}, blockEntries+len(tasks))
	err := r.matches(Filter{Spending: true, Since: steps.Start, Until: steps.At(steps.Count)}, func(b *block, rows []int, returned []refund) {
		for code, name := range b.names(taskField) {
			taskPlace[code] = places[string(name)]
		}
		dollars = dollars[:0]
		for amount := range slices.Chunk(b.sections[moneySection], decision.MoneyBytes) {
			dollars = append(dollars, decision.MoneyFromBytes(amount).Float())
		}
		agents := b.names(agentField)
		clear(lines)
		add := func(row int, amount float64) {
			agent, task := b.code(agentField, row), taskPlace[b.code(taskField, row)]
			line := &lines[agent]
			if task != 0 {
				line = &lines[blockEntries+task]
			}
			if line.steps == nil || line.agent != agent {
				who := Spender{string(agents[agent]), tasks[task]}
				if series[who] == nil {
					series[who] = make([]float64, steps.Count)
				}
				line.agent, line.steps = agent, series[who]
			}
			line.steps[(b.time(row)-start)/step] += amount
		}
		for _, row := range rows {
			add(row, dollars[order.Uint16(b.sections[chargesSection][2*row:])])
		}
		for _, one := range returned {
			add(one.row, -one.amount.Float())
		}
	})
	return series, err
}
