{{template "opening"}}
{{range 12}}<style:style style:name="mark{{.}}" style:family="graphic"><style:graphic-properties draw:stroke="none" draw:fill="solid" draw:fill-color="{{$.Mark "slide" .}}"/></style:style>
{{end}}<style:style style:name="words" style:family="graphic"><style:graphic-properties draw:stroke="none" draw:fill="none"/></style:style>
</office:automatic-styles>
<office:body><office:presentation>
{{range 12}}<draw:page draw:name="Slide{{.}}" draw:master-page-name="Plain">
<draw:frame draw:style-name="words" svg:x="1cm" svg:y="1cm" svg:width="14cm" svg:height="9cm"><draw:text-box>{{range 4}}<text:p>{{$.Text 90}}</text:p>{{end}}</draw:text-box></draw:frame>
{{if lt . $.Page}}<draw:frame draw:style-name="words" svg:x="16cm" svg:y="1cm" svg:width="11cm" svg:height="8.25cm"><draw:image xlink:href="Pictures/{{.}}.jpg"/></draw:frame>
{{end}}<draw:rect draw:style-name="mark{{.}}" svg:x="23.5cm" svg:y="11cm" svg:width="3.5cm" svg:height="3.5cm"/>
<draw:rect draw:name="saved" draw:style-name="unsaved" svg:x="19cm" svg:y="11cm" svg:width="3.5cm" svg:height="3.5cm"/>
</draw:page>
{{end}}</office:presentation></office:body></office:document-content>
