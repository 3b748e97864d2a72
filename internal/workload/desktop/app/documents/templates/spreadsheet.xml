{{template "opening"}}
<style:style style:name="wide" style:family="table-column"><style:table-column-properties style:column-width="3.2cm"/></style:style>
<style:style style:name="tall" style:family="table-row"><style:table-row-properties style:row-height="3cm" style:use-optimal-row-height="false"/></style:style>
<style:style style:name="open" style:family="table-cell"><style:table-cell-properties fo:background-color="{{.Mark "sheet" 0}}"/></style:style>
<style:style style:name="total" style:family="table-cell" style:parent-style-name="Default">
<style:map style:condition="cell-content()&gt;0" style:apply-style-name="Recalculated" style:base-cell-address="Ledger.C1"/>
</style:style>
</office:automatic-styles>
<office:body><office:spreadsheet><table:table table:name="Ledger">
<table:shapes><draw:rect draw:name="saved" draw:style-name="unsaved" svg:x="13cm" svg:y="0.1cm" svg:width="2.8cm" svg:height="2.8cm"/></table:shapes>
<table:table-column table:style-name="wide" table:number-columns-repeated="5"/>
<table:table-row table:style-name="tall">
<table:table-cell office:value-type="float" office:value="0"/><table:table-cell table:style-name="open"/>
<table:table-cell table:style-name="total" table:formula="of:=SUM([.E2:.E2001])"/>
</table:table-row>
{{range 2000}}{{$row := add . 2}}<table:table-row><table:table-cell office:value-type="string"><text:p>{{$.Text 16}}</text:p></table:table-cell>
<table:table-cell office:value-type="float" office:value="{{$.Number}}"/><table:table-cell table:formula="of:=[.B{{$row}}]*[.$A$1]/1000"/>
<table:table-cell table:formula="of:=ROUND(SQRT([.C{{$row}}]);2)"/><table:table-cell table:formula="of:=AVERAGE([.C{{$row}}:.D{{$row}}])"/></table:table-row>
{{end}}</table:table></office:spreadsheet></office:body></office:document-content>
