package audit

// InertRow makes each cell of a row safe to open in a spreadsheet.
func InertRow(cells []string) []string {
	for i, cell := range cells {
		cells[i] = inertCell(cell)
	}
	return cells
}
