"""What ties the kit to notebooks: their parameters, their live displays and their execution."""
