<?xml version="1.0" encoding="UTF-8"?>
<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Marks" script:language="StarBasic">
Sub ShowSaved
{{- if eq .Kind "text"}}
  page = ThisComponent.DrawPage
{{- else if eq .Kind "spreadsheet"}}
  page = ThisComponent.Sheets.getByIndex(0).DrawPage
{{- else}}
  page = ThisComponent.CurrentController.CurrentPage
{{- end}}
  For i = 0 To page.Count - 1
    shape = page.getByIndex(i)
    If shape.Name = "saved" Then shape.FillColor = &amp;H{{slice (.Mark "saved" 0) 1}}
  Next
  ThisComponent.setModified(False)
End Sub
</script:module>
