<?xml version="1.0" encoding="UTF-8"?>
<openbox_config xmlns="http://openbox.org/3.4/rc">
  <focus><focusNew>yes</focusNew></focus>
  <theme><animateIconify>no</animateIconify></theme>
  <desktops><number>1</number></desktops>
  <keyboard>
    <!-- The focus moves first, since a user types as soon as the other window shows. -->
    <keybind key="A-Tab"><action name="FocusToBottom"/><action name="Unfocus"/><action name="Lower"/></keybind>
    <keybind key="W-k">
      <action name="ForEach">
        <query><title type="pattern">home.pdf*</title></query>
        <then/>
        <else><action name="Close"/></else>
      </action>
      <action name="Execute"><command>sh -c "echo k >shortcuts"</command></action>
    </keybind>
    <!-- applications -->
  </keyboard>
  <mouse><context name="Client"><mousebind button="Left" action="Press"><action name="Focus"/><action name="Raise"/></mousebind></context></mouse>
  <applications><application type="normal"><maximized>yes</maximized><focus>yes</focus></application></applications>
</openbox_config>
